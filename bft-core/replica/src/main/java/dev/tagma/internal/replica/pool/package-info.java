/** The envelopes that wait at the primary, and the fair choice among them. */
@NullMarked
package dev.tagma.internal.replica.pool;

import org.jspecify.annotations.NullMarked;
