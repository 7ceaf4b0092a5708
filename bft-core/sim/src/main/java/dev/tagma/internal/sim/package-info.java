/**
 * The deterministic simulator. It runs the real replica and client classes on a simulated network, disk and clock, on one thread, and one seed decides everything that happens.
 * <p>A {@link Simulation} is a cluster. Each {@link SimReplica} in it is a <i>machine</i>, whose disk outlives its processes. A {@link RandomRun} injects random faults with a {@code FaultInjector}, while a {@link Workload} makes calls and checks their outcomes. A run that breaks a property fails with a {@code ViolationError}.
 */
@NullMarked
package dev.tagma.internal.sim;

import org.jspecify.annotations.NullMarked;
