/** Byzantine replicas and clients. */
@NullMarked
package dev.tagma.internal.sim.byzantine;

import org.jspecify.annotations.NullMarked;
