/**
 * MinBFT (Veronese et al., "Efficient Byzantine Fault-Tolerance"), by the rules of docs/minbft.md.
 */
@NullMarked
package dev.tagma.internal.minbft;

import org.jspecify.annotations.NullMarked;
