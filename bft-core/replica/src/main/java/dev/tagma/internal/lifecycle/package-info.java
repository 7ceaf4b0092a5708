/**
 * A replica's life cycle: what its process does at a start, in each new epoch, after a failure and
 * during a proactive recovery. It has no I/O, and both the server and the simulator drive it.
 */
@NullMarked
package dev.tagma.internal.lifecycle;

import org.jspecify.annotations.NullMarked;
