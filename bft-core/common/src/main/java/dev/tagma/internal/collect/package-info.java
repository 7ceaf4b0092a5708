/** Collections that the JDK lacks. */
@NullMarked
package dev.tagma.internal.collect;

import org.jspecify.annotations.NullMarked;
