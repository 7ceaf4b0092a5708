/**
 * Interfaces for trees of files, which let the file system and the archive exchange files without
 * depending on each other. The archive takes a snapshot of a {@code FileNode}, and the NFS gateway
 * serves the archive's snapshots as a {@code ReadOnlyTree}.
 */
@NullMarked
package dev.tagma.internal.files;

import org.jspecify.annotations.NullMarked;
