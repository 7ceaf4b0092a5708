package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;

/** A server's answer. All that it says was on disk before it was sent. */
public sealed interface Reply extends Encodable {
  Reply DONE = new Done();

  static Reply read(Decoder in, Shape shape) {
    int tag = in.tag();
    return switch (tag) {
      case 1 ->
        new Granted(
            in.number(), Grant.read(in, shape), in.number(), in.number(), Voucher.read(in, shape));
      case 2 -> DONE;
      case 3 ->
        new Found(
            Commitment.read(in, shape),
            in.flag(),
            in.flag(),
            in.optional(each -> Piece.read(each, shape)));
      case 4 -> new Surveyed(in.list(Surveyed.PAGE, Decoder::number));
      case 5 -> new Condition(in.number(), in.number(), in.number(), in.fixed64());
      case 6 -> in.constant(Refusal.class);
      default -> throw Decoder.unknown("reply", tag);
    };
  }

  /**
   * The answer to a prepare or a write-back.
   *
   * @param number that of the stamp which the grant is for
   * @param committed that of the server's latest commit, or one reserved for a rewrite if higher
   * @param rival the highest that it had granted or committed before
   */
  record Granted(long number, Grant grant, long committed, long rival, Voucher voucher)
      implements Reply {
    @Override
    public void writeTo(Encoder out) {
      out.tag(1).number(number).value(grant).number(committed).number(rival).value(voucher);
    }
  }

  /** Of a commit, it says that the server has committed this stamp or a later one. */
  record Done() implements Reply {
    @Override
    public void writeTo(Encoder out) {
      out.tag(2);
    }
  }

  /**
   * The answer to a read.
   *
   * @param rebuilding whether the server may have forgotten a later commit
   * @param staging whether it keeps pieces of writes that seem to be abandoned
   */
  record Found(Commitment latest, boolean rebuilding, boolean staging, Optional<Piece> piece)
      implements Reply {
    @Override
    public void writeTo(Encoder out) {
      out.tag(3).value(latest).flag(rebuilding).flag(staging).optional(piece);
    }
  }

  /** The indices of blocks, rising. Fewer than a page say that there are no more. */
  record Surveyed(List<Long> indices) implements Reply {
    public static final int PAGE = 1024;

    @Override
    public void writeTo(Encoder out) {
      out.tag(4).number(indices.size());
      indices.forEach(out::number);
    }
  }

  /**
   * How a server is.
   *
   * @param blocks how many it has heard of
   * @param staged how many writes it has prepared, and neither committed nor seen overwritten
   * @param loss 0, or a random number for the loss of its data that it is to be rebuilt from
   */
  record Condition(long blocks, long fragments, long staged, long loss) implements Reply {
    public boolean rebuilding() {
      return loss != 0;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(5).number(blocks).number(fragments).number(staged).fixed64(loss);
    }
  }

  /** Why a server has not done what it was asked. */
  enum Refusal implements Reply {
    NO_SUCH_BLOCK("its blocks.yaml has no such volume, or a smaller one"),
    READ_ONLY("its blocks.yaml says that this client is read-only"),
    FULL("this client has too many unfinished writes there; see 'tagma blocks repair --help'"),
    REBUILDING("it has lost its data, and waits for 'tagma blocks repair'"),
    MISSING("it lacks the fragment"),
    INCONSISTENT("it says that the fragment does not fit its checksum"),
    UNPROVEN("it does not accept the other servers' word; do all have the same blocks.yaml?"),
    NOT_ADMIN("its blocks.yaml says that this client is no admin"),
    IN_USE("the block is being written, or has been since it was read"),
    FENCED(
        "'tagma blocks repair --rewrite' has cancelled the block's unfinished writes; try again, and if the block cannot be read, run that again");

    private final String reason;

    Refusal(String reason) {
      this.reason = reason;
    }

    public String reason() {
      return reason;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(6).text(name());
    }
  }
}
