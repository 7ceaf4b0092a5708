/**
 * The messages, timestamps and erasure coding that the block store's clients and servers share.
 *
 * <p>The protocol is Loft. See section 3 of the Loft paper (Hendricks, Ganger and Reiter,
 * <i>Low-Overhead Byzantine Fault-Tolerant Storage</i>, 2007). There are m+2f servers, of which f
 * may be Byzantine, and any m fragments restore a block. A write first <i>prepares</i> its
 * fragments at a quorum of m+f servers, and then <i>commits</i> them with those servers' prepare
 * acks. A write that is prepared and not yet committed or overwritten is <i>staged</i>. A reader
 * that finds the servers in disagreement <i>writes back</i> the version that it returns.
 *
 * <p>Each class says where it departs from the paper, and {@code docs/internals/block-protocol.md}
 * lists all departures.
 */
@NullMarked
package dev.tagma.internal.blocks;

import org.jspecify.annotations.NullMarked;
