/**
 * The PBFT protocol, which tolerates f Byzantine replicas among 3f+1. Replicas agree on each slot
 * among themselves before they execute it. See Castro and Liskov, <i>Practical Byzantine Fault
 * Tolerance and Proactive Recovery</i> (2002), which the comments call the PBFT paper.
 *
 * <p>The rules as built, and their departures from the paper, are in
 * {@code docs/internals/pbft.md}.
 */
@NullMarked
package dev.tagma.internal.pbft;

import org.jspecify.annotations.NullMarked;
