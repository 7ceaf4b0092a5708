/**
 * The block store's client, as a state machine with no thread, clock or socket of its own. Nothing
 * here is thread-safe.
 */
@NullMarked
package dev.tagma.internal.blocks.client;

import org.jspecify.annotations.NullMarked;
