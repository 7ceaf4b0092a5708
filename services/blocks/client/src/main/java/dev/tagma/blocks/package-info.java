/** The client of the erasure-coded block store. Begin with {@link dev.tagma.blocks.BlockClient}. */
@NullMarked
package dev.tagma.blocks;

import org.jspecify.annotations.NullMarked;
