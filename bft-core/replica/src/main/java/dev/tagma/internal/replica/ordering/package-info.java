/** The ordering stage, which runs a protocol and carries out its effects. */
@NullMarked
package dev.tagma.internal.replica.ordering;

import org.jspecify.annotations.NullMarked;
