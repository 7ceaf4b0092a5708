/** What the public clients share in handing out futures. */
@NullMarked
package dev.tagma.internal.calls;

import org.jspecify.annotations.NullMarked;
