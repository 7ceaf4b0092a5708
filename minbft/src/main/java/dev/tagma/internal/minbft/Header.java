package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Position;
import java.util.Comparator;
import java.util.List;

/** A message in a replica's stream. */
public sealed interface Header extends Encodable {
  int PREPARE = 1;
  int COMMIT = 2;
  int VIEW_CHANGE = 3;
  int NEW_VIEW = 4;
  int EARLIER = 5;
  int NEW_KEY = 6;

  long view();

  static Header read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case PREPARE -> new Prepare(Position.read(in), Digest.read(in));
      case COMMIT -> new Commit(Position.read(in));
      case VIEW_CHANGE -> new ViewChange(in.number());
      case NEW_VIEW -> new NewView(in.number(), in.list(Limits.REPLICAS, Digest::read));
      case EARLIER -> new Earlier(in.number(), Digest.read(in));
      case NEW_KEY -> new NewKey(in.number(), Digest.read(in));
      default -> throw Decoder.unknown("header", tag);
    };
  }

  /** A vote covers the whole history up to its slot. */
  sealed interface Vote extends Header {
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

  /** The primary's vote, which also names the slot's batch. */
  record Prepare(Position position, Digest batch) implements Vote {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PREPARE).value(position).value(batch);
    }
  }

  /** Anyone's vote. */
  record Commit(Position position) implements Vote {
    @Override
    public void writeTo(Encoder out) {
      out.tag(COMMIT).value(position);
    }
  }

  /**
   * Ends its sender's voting in all earlier views: any such vote that follows it is void. What the
   * sender has to show travels apart, as {@link Evidence}.
   */
  record ViewChange(long view) implements Header {
    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_CHANGE).number(view);
    }
  }

  /** Names the evidence of the f+1 VIEW-CHANGEs from which a view's base is computed. */
  record NewView(long view, List<Digest> evidence) implements Header {
    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_VIEW).number(view).list(evidence);
    }
  }

  /**
   * Stands for a bundle of an earlier epoch, whose UI it comes with. It says nothing, and shows
   * that its counter value hides nothing of this epoch.
   */
  record Earlier(long epoch, Digest bundle) implements Header {
    @Override
    public long view() {
      return 0;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(EARLIER).number(epoch).value(bundle);
    }
  }

  /**
   * Fills the counter value that has certified a recovering replica's fresh keys. It says nothing,
   * in any epoch.
   */
  record NewKey(long epoch, Digest renewal) implements Header {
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
