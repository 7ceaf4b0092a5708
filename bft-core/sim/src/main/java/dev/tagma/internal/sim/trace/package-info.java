/** Drawing a run as a sequence diagram. */
@NullMarked
package dev.tagma.internal.sim.trace;

import org.jspecify.annotations.NullMarked;
