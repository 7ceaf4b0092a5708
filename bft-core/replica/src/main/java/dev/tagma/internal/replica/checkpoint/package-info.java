/** Storing checkpoints, state transfer and scrubbing. */
@NullMarked
package dev.tagma.internal.replica.checkpoint;

import org.jspecify.annotations.NullMarked;
