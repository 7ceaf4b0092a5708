/** A block server on a real disk and network, and the creation of a store's folders. */
@NullMarked
package dev.tagma.internal.blocks.host;

import org.jspecify.annotations.NullMarked;
