/** Measures Tagma. */
@NullMarked
package dev.tagma.internal.bench;

import org.jspecify.annotations.NullMarked;
