package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Position;
import java.util.Comparator;
import java.util.List;

/**
 * A message in a replica's stream, which the replica's USIG certifies as part of a {@link Bundle}.
 * It names any large payload by digest. PREPARE, COMMIT, VIEW-CHANGE and NEW-VIEW come from section
 * 4 of the MinBFT paper (Veronese et al., 2013).
 */
public sealed interface StreamMessage extends Encodable {
  int PREPARE = 1;
  int COMMIT = 2;
  int VIEW_CHANGE = 3;
  int NEW_VIEW = 4;
  int PLACEHOLDER = 5;
  int NEW_KEY = 6;

  /** Returns the view that this message belongs to, or 0 if it belongs to none. */
  long view();

  static StreamMessage read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case PREPARE -> new Prepare(Position.read(in), Digest.read(in));
      case COMMIT -> new Commit(Position.read(in));
      case VIEW_CHANGE -> new ViewChange(in.number());
      case NEW_VIEW -> new NewView(in.number(), in.list(Limits.REPLICAS, Digest::read));
      case PLACEHOLDER -> new Placeholder(in.number(), Digest.read(in));
      case NEW_KEY -> new NewKey(in.number(), Digest.read(in));
      default -> throw Decoder.unknownTag("stream message", tag);
    };
  }

  /**
   * A PREPARE or a COMMIT, which votes for the whole history up to its slot. In the paper a COMMIT
   * names only one PREPARE, which would let a vote for a slot count without the slots before it.
   */
  sealed interface Vote extends StreamMessage {
    /** Orders votes by view, and then by slot. */
    Comparator<Vote> RANK = Comparator.comparingLong(Vote::view).thenComparingLong(Vote::slot);

    Position position();

    @Override
    default long view() {
      return position().view();
    }

    default long slot() {
      return position().slot();
    }
  }

  /** The primary's vote, which also assigns a batch to the slot. */
  record Prepare(Position position, Digest batch) implements Vote {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PREPARE).value(position).value(batch);
    }
  }

  /**
   * A vote that any replica may cast. Backups cast it for the primary's PREPAREs, and all replicas
   * for a new view's base.
   */
  record Commit(Position position) implements Vote {
    @Override
    public void writeTo(Encoder out) {
      out.tag(COMMIT).value(position);
    }
  }

  /**
   * Announces that its sender has entered a view, and ends the sender's voting in all earlier
   * views: a vote of an earlier view that follows it in the stream is void. The content of the
   * paper's VIEW-CHANGE is sent separately, as {@link ViewChangeEvidence}.
   */
  record ViewChange(long view) implements StreamMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_CHANGE).number(view);
    }
  }

  /**
   * The new primary's choice of the f+1 pieces of view-change evidence from which every replica
   * computes the view's base.
   *
   * @param evidence the digests of that evidence
   */
  record NewView(long view, List<Digest> evidence) implements StreamMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_VIEW).number(view).list(evidence);
    }
  }

  /**
   * Fills the counter value of a bundle from an earlier epoch, and is sent with that bundle's USIG
   * certificate. It has no effect, but proves that the counter value hides no message of the
   * current epoch.
   *
   * @param epoch the epoch in which the original bundle was certified
   * @param bundleDigest the digest of the original bundle's encoding
   */
  record Placeholder(long epoch, Digest bundleDigest) implements StreamMessage {
    @Override
    public long view() {
      return 0;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(PLACEHOLDER).number(epoch).value(bundleDigest);
    }
  }

  /**
   * Fills the counter value that certified a recovering replica's key renewal, so that the stream
   * has no gap there. It has no effect on ordering, in any epoch.
   */
  record NewKey(long epoch, Digest renewal) implements StreamMessage {
    @Override
    public long view() {
      return 0;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_KEY).number(epoch).value(renewal);
    }
  }
}
