/** The simulated network and the processes that are connected to it. */
@NullMarked
package dev.tagma.internal.sim.network;

import org.jspecify.annotations.NullMarked;
