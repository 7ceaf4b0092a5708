/** The NFS procedures: decoding their arguments, and running them against the file system. */
@NullMarked
package dev.tagma.internal.fs.calls;

import org.jspecify.annotations.NullMarked;
