/** One call to the service: the state, time and random numbers that it sees, and its result. */
@NullMarked
package dev.tagma.internal.execution.call;

import org.jspecify.annotations.NullMarked;
