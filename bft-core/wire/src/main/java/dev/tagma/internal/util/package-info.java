/** Small utilities that know nothing of replication. */
@NullMarked
package dev.tagma.internal.util;

import org.jspecify.annotations.NullMarked;
