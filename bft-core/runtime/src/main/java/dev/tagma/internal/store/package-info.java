/** An ordered map of bytes on disk, and its implementation on RocksDB. */
@NullMarked
package dev.tagma.internal.store;

import org.jspecify.annotations.NullMarked;
