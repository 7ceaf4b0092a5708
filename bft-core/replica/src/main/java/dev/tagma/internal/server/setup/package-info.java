/** Making a new cluster's folders and keys, for {@code init} and {@code keygen}. */
@NullMarked
package dev.tagma.internal.server.setup;

import org.jspecify.annotations.NullMarked;
