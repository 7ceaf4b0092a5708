/** The replicated map: layers in memory over a store, and its Merkle tree. */
@NullMarked
package dev.tagma.internal.state;

import org.jspecify.annotations.NullMarked;
