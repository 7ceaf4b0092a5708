/** How the file system's inodes, directories and blocks are laid out in the replicated state. */
@NullMarked
package dev.tagma.internal.fs.store;

import org.jspecify.annotations.NullMarked;
