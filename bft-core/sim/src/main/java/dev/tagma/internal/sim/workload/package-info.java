/** The services that simulated clusters run, and the calls that their clients make. */
@NullMarked
package dev.tagma.internal.sim.workload;

import org.jspecify.annotations.NullMarked;
