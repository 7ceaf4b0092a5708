/**
 * The network transport: TLS 1.3 on Netty, with the keys of both ends pinned, and limits on what
 * each peer may use.
 */
@NullMarked
package dev.tagma.internal.net;

import org.jspecify.annotations.NullMarked;
