/**
 * The client's side of the Loft protocol: reads, writes, write-backs and repair. It is a state
 * machine with no thread, clock or socket of its own, so that it also runs in the simulator.
 * Nothing here is thread-safe.
 */
@NullMarked
package dev.tagma.internal.blocks.client;

import org.jspecify.annotations.NullMarked;
