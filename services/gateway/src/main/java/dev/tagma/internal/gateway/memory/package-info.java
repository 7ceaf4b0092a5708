/** The limits on the memory that a gateway's connections hold. */
@NullMarked
package dev.tagma.internal.gateway.memory;

import org.jspecify.annotations.NullMarked;
