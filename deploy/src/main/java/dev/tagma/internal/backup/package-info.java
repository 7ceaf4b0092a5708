/** Copies of a cluster's state in a file, and new clusters made from them. */
@NullMarked
package dev.tagma.internal.backup;

import org.jspecify.annotations.NullMarked;
