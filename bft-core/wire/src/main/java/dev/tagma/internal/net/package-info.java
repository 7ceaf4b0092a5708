/** The transport: TLS 1.3 on Netty, with both sides' keys pinned. */
@NullMarked
package dev.tagma.internal.net;

import org.jspecify.annotations.NullMarked;
