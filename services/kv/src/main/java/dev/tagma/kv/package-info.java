/** A replicated key-value store. Start with {@link dev.tagma.kv.KvClient}. */
@NullMarked
package dev.tagma.kv;

import org.jspecify.annotations.NullMarked;
