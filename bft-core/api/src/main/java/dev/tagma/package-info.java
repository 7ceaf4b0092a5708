/** What a replicated service is written against. Start with {@link dev.tagma.Service}. */
@NullMarked
package dev.tagma;

import org.jspecify.annotations.NullMarked;
