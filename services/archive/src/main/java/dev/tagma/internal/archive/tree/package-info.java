/**
 * Trees of files in an archive: taking a snapshot of a tree, restoring it, and browsing all
 * snapshots.
 */
@NullMarked
package dev.tagma.internal.archive.tree;

import org.jspecify.annotations.NullMarked;
