/** The NFS procedures, one class for each. */
@NullMarked
package dev.tagma.internal.fs.calls;

import org.jspecify.annotations.NullMarked;
