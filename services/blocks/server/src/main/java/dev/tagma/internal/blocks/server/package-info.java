/**
 * A server of the block store, with no thread, clock, file or socket of its own. Nothing here is
 * thread-safe.
 */
@NullMarked
package dev.tagma.internal.blocks.server;

import org.jspecify.annotations.NullMarked;
