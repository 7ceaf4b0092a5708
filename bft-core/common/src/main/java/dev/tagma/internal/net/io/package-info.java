/** Event loops, frames and the limits on connections, below TLS. */
@NullMarked
package dev.tagma.internal.net.io;

import org.jspecify.annotations.NullMarked;
