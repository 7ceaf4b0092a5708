/** Trees of files in an archive: taking a snapshot of one, restoring it, and browsing it. */
@NullMarked
package dev.tagma.internal.archive.tree;

import org.jspecify.annotations.NullMarked;
