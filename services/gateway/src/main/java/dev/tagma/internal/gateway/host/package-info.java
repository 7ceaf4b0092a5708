/** Finding out which local user is at the other end of a connection. */
@NullMarked
package dev.tagma.internal.gateway.host;

import org.jspecify.annotations.NullMarked;
