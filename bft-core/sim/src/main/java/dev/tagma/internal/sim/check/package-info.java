/** The checks of agreement and linearizability that watch a run. */
@NullMarked
package dev.tagma.internal.sim.check;

import org.jspecify.annotations.NullMarked;
