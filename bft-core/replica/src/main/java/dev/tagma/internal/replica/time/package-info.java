/** The time that a replica gives to batches and accepts in them. */
@NullMarked
package dev.tagma.internal.replica.time;

import org.jspecify.annotations.NullMarked;
