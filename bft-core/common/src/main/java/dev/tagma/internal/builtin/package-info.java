/** What Tagma's built-in services can ask of the state, beyond the public API. */
@NullMarked
package dev.tagma.internal.builtin;

import org.jspecify.annotations.NullMarked;
