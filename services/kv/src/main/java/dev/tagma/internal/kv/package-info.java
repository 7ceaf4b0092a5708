/** The key-value service's messages and storage. */
@NullMarked
package dev.tagma.internal.kv;

import org.jspecify.annotations.NullMarked;
