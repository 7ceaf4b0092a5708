/** The block store's client on a real network. */
@NullMarked
package dev.tagma.internal.blocks.session;

import org.jspecify.annotations.NullMarked;
