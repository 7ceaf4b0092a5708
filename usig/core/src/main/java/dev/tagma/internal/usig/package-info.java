/** The trusted counter: the paper's unique sequential identifier generator. */
@NullMarked
package dev.tagma.internal.usig;

import org.jspecify.annotations.NullMarked;
