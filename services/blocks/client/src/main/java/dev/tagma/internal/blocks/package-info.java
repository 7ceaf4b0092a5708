/**
 * What the clients and the servers of the block store have in common. The protocol is Loft, of
 * Hendricks, Ganger and Reiter; docs/blocks.md says where this departs from it, and why.
 */
@NullMarked
package dev.tagma.internal.blocks;

import org.jspecify.annotations.NullMarked;
