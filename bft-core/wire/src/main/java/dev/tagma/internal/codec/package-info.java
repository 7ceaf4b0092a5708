/** The explicit, canonical and bounded encoding of all that is sent or stored. */
@NullMarked
package dev.tagma.internal.codec;

import org.jspecify.annotations.NullMarked;
