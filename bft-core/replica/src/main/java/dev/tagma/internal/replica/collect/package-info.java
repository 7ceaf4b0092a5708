/**
 * Collected replies, by which a client gets one message from the primary in place of one from each
 * replica.
 */
@NullMarked
package dev.tagma.internal.replica.collect;

import org.jspecify.annotations.NullMarked;
