/** Starting the systems that are compared, and the programs that put load on them. */
@NullMarked
package dev.tagma.internal.compare.contender;

import org.jspecify.annotations.NullMarked;
