/** Trees of files, as they pass between the file system and the archive. */
@NullMarked
package dev.tagma.internal.files;

import org.jspecify.annotations.NullMarked;
