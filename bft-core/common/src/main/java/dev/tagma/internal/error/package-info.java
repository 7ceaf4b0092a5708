/** The exceptions whose messages are written for an operator. */
@NullMarked
package dev.tagma.internal.error;

import org.jspecify.annotations.NullMarked;
