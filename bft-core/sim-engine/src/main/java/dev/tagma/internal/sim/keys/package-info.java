/** The keys and the first configuration of a simulated cluster. */
@NullMarked
package dev.tagma.internal.sim.keys;

import org.jspecify.annotations.NullMarked;
