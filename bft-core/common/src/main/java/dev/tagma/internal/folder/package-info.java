/** Creating, replacing and deleting files so that a crash leaves them whole. */
@NullMarked
package dev.tagma.internal.folder;

import org.jspecify.annotations.NullMarked;
