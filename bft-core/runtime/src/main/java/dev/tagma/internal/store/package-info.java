/** An ordered map of bytes on disk, and the writes that wait in memory on top of it. */
@NullMarked
package dev.tagma.internal.store;

import org.jspecify.annotations.NullMarked;
