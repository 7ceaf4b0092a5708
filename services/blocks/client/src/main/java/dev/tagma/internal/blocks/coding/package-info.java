/** Erasure-coding a block, and checking a fragment against the block's checksum. */
@NullMarked
package dev.tagma.internal.blocks.coding;

import org.jspecify.annotations.NullMarked;
