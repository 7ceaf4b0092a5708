/** Runs a service on a simulated cluster, with crashes and liars, from a test. */
@NullMarked
package dev.tagma.sim;

import org.jspecify.annotations.NullMarked;
