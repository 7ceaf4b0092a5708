/** The API for writing a replicated service. Start with {@link dev.tagma.Service}. */
@NullMarked
package dev.tagma;

import org.jspecify.annotations.NullMarked;
