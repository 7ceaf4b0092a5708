/**
 * The simulator's support for MinBFT and MinZyzzyva: a Byzantine replica, checks on the messages of
 * correct replicas, and labels for messages in traces.
 */
@NullMarked
package dev.tagma.internal.minbft.sim;

import org.jspecify.annotations.NullMarked;
