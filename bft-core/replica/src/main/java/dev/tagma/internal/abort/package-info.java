/** How replicas agree to go on without an operation that they cannot finish. */
@NullMarked
package dev.tagma.internal.abort;

import org.jspecify.annotations.NullMarked;
