/** The clock, behind an interface that the simulator can replace. */
@NullMarked
package dev.tagma.internal.time;

import org.jspecify.annotations.NullMarked;
