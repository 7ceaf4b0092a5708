package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;

/**
 * A replica's entries in P and Q for one slot. The paper's Q keeps every batch that was
 * pre-prepared. This keeps the last, and the view of the last that differed, which is all that
 * {@link Decision} needs.
 *
 * @param prepared P: the last batch that prepared here
 * @param prePrepared Q: the last batch that it voted for
 * @param contested how many views had begun when it last voted for another batch than that
 */
public record Past(long slot, Optional<Stamp> prepared, Stamp prePrepared, long contested)
    implements Encodable {
  /** A batch in a view. */
  public record Stamp(long view, Digest batch) implements Encodable {
    static Stamp read(Decoder in) {
      return new Stamp(in.number(), Digest.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(view).value(batch);
    }
  }

  static List<Past> readAll(Decoder in) {
    return in.list(
        Cadence.MAX_WINDOW,
        each ->
            new Past(each.number(), each.optional(Stamp::read), Stamp.read(each), each.number()));
  }

  Past afterVote(Stamp vote) {
    return new Past(
        slot,
        prepared,
        vote,
        vote.batch().equals(prePrepared.batch()) ? contested : prePrepared.view() + 1);
  }

  /**
   * Returns whether P leaves room for a batch to have been the last that prepared: condition A1.
   */
  boolean yieldsTo(Stamp claimed) {
    return prepared
        .map(own -> own.view() < claimed.view() || own.equals(claimed))
        .orElse(true);
  }

  /**
   * Returns whether Q shows that no other batch committed in a view before the claimed one:
   * condition A2. Votes for two batches in that view or later show that none did at all.
   */
  public boolean supports(Stamp claimed) {
    return contested > claimed.view()
        || (prePrepared.view() >= claimed.view() && prePrepared.batch().equals(claimed.batch()));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(slot).optional(prepared).value(prePrepared).number(contested);
  }
}
