/**
 * A replica's checksummed write-ahead log, which holds its recent batches and everything that it
 * has voted for.
 */
@NullMarked
package dev.tagma.internal.log;

import org.jspecify.annotations.NullMarked;
