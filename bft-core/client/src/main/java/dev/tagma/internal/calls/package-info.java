/**
 * Helpers for the public clients that return futures: the limit on outstanding calls, and the
 * thread that runs callbacks.
 */
@NullMarked
package dev.tagma.internal.calls;

import org.jspecify.annotations.NullMarked;
