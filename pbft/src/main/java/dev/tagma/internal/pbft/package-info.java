/**
 * The PBFT protocol, which tolerates f Byzantine replicas among 3f+1. Replicas exchange votes on
 * each slot, and execute it only once a quorum has voted for the same batch. See Castro and Liskov,
 * <i>Practical Byzantine Fault Tolerance and Proactive Recovery</i> (2002), which the comments call
 * the PBFT paper.
 *
 * <p>The rules as built, and their departures from the paper, are in
 * {@code docs/internals/pbft.md}.
 */
@NullMarked
package dev.tagma.internal.pbft;

import org.jspecify.annotations.NullMarked;
