/**
 * The gateway that serves a block store by the Network Block Device (NBD) protocol, with fixed
 * newstyle negotiation and simple replies.
 */
@NullMarked
package dev.tagma.internal.nbd;

import org.jspecify.annotations.NullMarked;
