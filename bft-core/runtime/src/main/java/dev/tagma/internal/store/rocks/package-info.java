/** The store on RocksDB, with the caches in front of it. */
@NullMarked
package dev.tagma.internal.store.rocks;

import org.jspecify.annotations.NullMarked;
