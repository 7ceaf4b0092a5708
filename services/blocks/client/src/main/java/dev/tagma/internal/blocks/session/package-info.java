/** The block store's client on a real network, with its thread and its connections. */
@NullMarked
package dev.tagma.internal.blocks.session;

import org.jspecify.annotations.NullMarked;
