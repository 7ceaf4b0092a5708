/**
 * The stages of a replica, the threads that run them, and the time limit on calls of the service.
 * The rest of the replica uses them through interfaces, which the simulator implements with
 * scheduled events.
 */
@NullMarked
package dev.tagma.internal.stage;

import org.jspecify.annotations.NullMarked;
