/** Practical Byzantine Fault Tolerance. Its rules are in {@code docs/pbft.md}. */
@NullMarked
package dev.tagma.internal.pbft;

import org.jspecify.annotations.NullMarked;
