/**
 * Lets a test run a service on a simulated cluster, with crashes, network faults and Byzantine
 * replicas. See {@link Simulator}.
 */
@NullMarked
package dev.tagma.sim;

import org.jspecify.annotations.NullMarked;
