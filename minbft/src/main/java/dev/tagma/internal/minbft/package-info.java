/**
 * The protocols MinBFT and MinZyzzyva, which tolerate f faulty replicas among 2f+1 by giving each
 * replica a trusted counter, the USIG. They come from the MinBFT paper: Veronese, Correia, Bessani,
 * Lung and Verissimo, "Efficient Byzantine Fault-Tolerance" (2013). Its section 2 describes the
 * USIG, section 4 MinBFT, and section 5 MinZyzzyva.
 *
 * <p>The messages that a replica certifies form its <em>stream</em>, which all replicas deliver in
 * the order of the counter values. So a replica cannot tell its peers different things without
 * leaving a gap that they see.
 *
 * <p>Start reading at {@code MinBft}, which dispatches events. {@code NormalCase} orders batches,
 * {@code ViewChanger} and {@code NewViewSelector} change views, and {@code MinBftCheckpoints} lets
 * streams be truncated. Each class says where it departs from the paper, and
 * docs/internals/minbft.md lists the departures together.
 */
@NullMarked
package dev.tagma.internal.minbft;

import org.jspecify.annotations.NullMarked;
