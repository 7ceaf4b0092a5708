/** Small parts with no knowledge of replication. */
@NullMarked
package dev.tagma.internal.util;

import org.jspecify.annotations.NullMarked;
