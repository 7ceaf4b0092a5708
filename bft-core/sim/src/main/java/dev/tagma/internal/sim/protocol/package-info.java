/** What a protocol's module supplies to the simulator, and the classes to build that from. */
@NullMarked
package dev.tagma.internal.sim.protocol;

import org.jspecify.annotations.NullMarked;
