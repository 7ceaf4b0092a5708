/**
 * What the simulator needs of MinBFT: a faulty replica, checks on correct ones, and names for
 * messages.
 */
@NullMarked
package dev.tagma.internal.minbft.sim;

import org.jspecify.annotations.NullMarked;
