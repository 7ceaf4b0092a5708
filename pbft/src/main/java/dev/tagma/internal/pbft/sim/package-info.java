/**
 * What the simulator needs of PBFT: a liar, and checks of what correct replicas say. No real
 * replica loads it.
 */
@NullMarked
package dev.tagma.internal.pbft.sim;

import org.jspecify.annotations.NullMarked;
