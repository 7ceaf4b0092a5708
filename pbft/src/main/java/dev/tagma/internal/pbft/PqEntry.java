package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;

/**
 * A replica's entries in the sets P and Q for one slot. See section 4.5 of the PBFT paper (Castro
 * and Liskov, 2002).
 *
 * <p>The paper's Q keeps every batch that was pre-prepared, so it can grow with each failed view.
 * This record keeps only the last vote, and the view of the last vote for a different batch, which
 * is all that {@link NewViewSelector} needs.
 *
 * @param prepared the entry in P: the last batch that prepared at the replica, with its view
 * @param prePrepared the entry in Q: the last batch that the replica voted for, with its view
 * @param conflictBound v+1, where v is the last view in which the replica voted for a batch other
 *     than that of {@code prePrepared}, or 0 if it never did. After votes for batch a in view 2 and
 *     batch b in view 5, it is 3
 */
public record PqEntry(
    long slot, Optional<BatchInView> prepared, BatchInView prePrepared, long conflictBound)
    implements Encodable {
  /** A batch's digest, with the view in which the batch was voted for or prepared. */
  public record BatchInView(long view, Digest batch) implements Encodable {
    static BatchInView read(Decoder in) {
      return new BatchInView(in.number(), Digest.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(view).value(batch);
    }
  }

  static List<PqEntry> readAll(Decoder in) {
    return in.list(
        CheckpointInterval.MAX_WINDOW,
        each -> new PqEntry(
            each.number(),
            each.optional(BatchInView::read),
            BatchInView.read(each),
            each.number()));
  }

  /** Returns this entry as it is after the replica has voted for the slot again. */
  PqEntry afterVote(BatchInView vote) {
    return new PqEntry(
        slot,
        prepared,
        vote,
        vote.batch().equals(prePrepared.batch()) ? conflictBound : prePrepared.view() + 1);
  }

  /**
   * Returns whether this entry counts towards condition A1 for a batch that is claimed to have
   * prepared in view v. A1 shows that no other batch committed in v or later. The entry counts if P
   * is empty, holds a view before v, or holds that same batch and view.
   */
  boolean satisfiesA1(BatchInView claimed) {
    return prepared
        .map(own -> own.view() < claimed.view() || own.equals(claimed))
        .orElse(true);
  }

  /**
   * Returns whether this entry counts towards condition A2 for a batch that is claimed to have
   * prepared in view v. A2 shows that no other batch committed before v, since a correct replica
   * votes only for the committed batch in all later views.
   *
   * <p>The entry counts if the last vote was for the claimed batch, in v or later. Unlike in the
   * paper, it also counts if the replica voted for any two different batches in v or later, which
   * shows that no batch at all committed before v.
   */
  public boolean satisfiesA2(BatchInView claimed) {
    return conflictBound > claimed.view()
        || (prePrepared.view() >= claimed.view() && prePrepared.batch().equals(claimed.batch()));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(slot).optional(prepared).value(prePrepared).number(conflictBound);
  }
}
