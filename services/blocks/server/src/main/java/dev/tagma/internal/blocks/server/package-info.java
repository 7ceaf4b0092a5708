/**
 * The server's side of the Loft protocol, and its storage. It has no thread, clock, file or socket
 * of its own, so that it also runs in the simulator. Nothing here is thread-safe.
 */
@NullMarked
package dev.tagma.internal.blocks.server;

import org.jspecify.annotations.NullMarked;
