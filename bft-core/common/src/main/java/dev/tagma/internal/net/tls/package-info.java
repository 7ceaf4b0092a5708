/** TLS with pinned keys. */
@NullMarked
package dev.tagma.internal.net.tls;

import org.jspecify.annotations.NullMarked;
