/** Simulated time and threads. One seed decides the order of all events. */
@NullMarked
package dev.tagma.internal.sim.engine;

import org.jspecify.annotations.NullMarked;
