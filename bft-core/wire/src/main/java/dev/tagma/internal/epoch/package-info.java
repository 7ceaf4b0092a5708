/** The steps from one configuration to the next, and their proofs. */
@NullMarked
package dev.tagma.internal.epoch;

import org.jspecify.annotations.NullMarked;
