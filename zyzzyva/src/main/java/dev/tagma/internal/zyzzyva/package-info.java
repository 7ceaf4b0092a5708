/**
 * The protocols Zyzzyva and Zyzzyva5, which tolerate f Byzantine replicas among 3f+1 and 5f+1.
 * Replicas execute the primary's order speculatively, and the client finds out whether they agree.
 * The two protocols share all their code, and differ only in the number of replicas and the quorum
 * sizes that follow from it. See chapter 4 and appendix G of Kotla, <i>xBFT</i> (2008), which the
 * comments call the Zyzzyva dissertation.
 *
 * <p>The rules as built, and their departures from the dissertation, are in
 * {@code docs/internals/zyzzyva.md}.
 */
@NullMarked
package dev.tagma.internal.zyzzyva;

import org.jspecify.annotations.NullMarked;
