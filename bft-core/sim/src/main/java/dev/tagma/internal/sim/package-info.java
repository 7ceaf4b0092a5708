/**
 * Runs the real replica and client classes on a simulated network, disk and clock, from one seed.
 */
@NullMarked
package dev.tagma.internal.sim;

import org.jspecify.annotations.NullMarked;
