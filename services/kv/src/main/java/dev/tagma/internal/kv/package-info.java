/**
 * The internals of the key-value service: the format of its requests and results, their execution,
 * and the layout of its entries in the replicated state.
 */
@NullMarked
package dev.tagma.internal.kv;

import org.jspecify.annotations.NullMarked;
