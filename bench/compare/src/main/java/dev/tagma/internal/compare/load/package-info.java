/** The load generator of the comparison, which runs in a JVM of its own for each contender. */
@NullMarked
package dev.tagma.internal.compare.load;

import org.jspecify.annotations.NullMarked;
