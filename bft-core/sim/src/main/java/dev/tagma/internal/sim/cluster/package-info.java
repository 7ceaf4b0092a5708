/** Simulated machines and clients, which run the real replica and client code. */
@NullMarked
package dev.tagma.internal.sim.cluster;

import org.jspecify.annotations.NullMarked;
