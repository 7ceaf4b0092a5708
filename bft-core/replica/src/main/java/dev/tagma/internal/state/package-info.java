/**
 * A replica's copy of the replicated state: the store on disk, the layers of recent writes in
 * memory on top of it, and the Merkle tree that gives the state root. The package also has the
 * logic for state transfer and for a scrub.
 */
@NullMarked
package dev.tagma.internal.state;

import org.jspecify.annotations.NullMarked;
