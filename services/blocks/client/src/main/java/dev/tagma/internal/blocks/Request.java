package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;

/** What a client asks of a server. Each may be repeated without harm. */
public sealed interface Request extends Encodable {
  static Request read(Decoder in, Shape shape) {
    int tag = in.tag();
    int n = shape.servers();
    return switch (tag) {
      case 1 -> Prepare.read(in, shape);
      case 2 ->
        new WriteBack(
            BlockId.read(in),
            Stamp.read(in),
            in.list(n, Tag::read),
            in.list(n, each -> Grant.Shown.read(each, shape)),
            Payload.read(in, shape));
      case 3 ->
        new Commit(
            BlockId.read(in), Stamp.read(in), in.list(n, each -> Grant.Shown.read(each, shape)));
      case 4 -> new Read(BlockId.read(in), in.flag(), in.optional(Digest::read));
      case 5 -> new Survey(BlockId.read(in));
      case 6 -> new Status();
      case 7 -> new Rebuilt(in.fixed64(), Digest.read(in));
      case 8 -> new Rewrite(Stamp.read(in), in.flag(), Prepare.read(in, shape));
      default -> throw Decoder.unknown("request", tag);
    };
  }

  /** One that is about a block. */
  sealed interface OfBlock extends Request {
    BlockId block();
  }

  /**
   * A writer's first step.
   *
   * @param stamp its number is the one wanted, or 0 for that after the server's last commit
   */
  record Prepare(BlockId block, Stamp stamp, List<Voucher.Shown> vouchers, Payload payload)
      implements OfBlock {
    static Prepare read(Decoder in, Shape shape) {
      return new Prepare(
          BlockId.read(in),
          Stamp.read(in),
          in.list(shape.servers(), each -> Voucher.Shown.read(each, shape)),
          Payload.read(in, shape));
    }

    @Override
    public void writeTo(Encoder out) {
      writeFields(out.tag(1));
    }

    private void writeFields(Encoder out) {
      out.value(block).value(stamp).list(vouchers).value(payload);
    }
  }

  /**
   * An admin's prepare of the bytes that a block already has, whose commit drops abandoned writes.
   *
   * <p>A server grants it only if it has committed nothing after {@code base}, and from then on
   * takes no new commit below the granted stamp, which is its <i>fence</i>. Two quorums share a
   * correct server. So if a quorum grants it, no write between the two stamps has been acknowledged
   * or read, and none ever will be.
   *
   * <p>A fence that a writer does not know of could stop its write. So a <i>probe</i> comes first,
   * which sets no fence and only reserves the number. A server refuses it if a write may be under
   * way, and later writers choose numbers above it.
   *
   * @param base the stamp under which the bytes were read
   */
  record Rewrite(Stamp base, boolean isProbe, Prepare prepare) implements OfBlock {
    /** A write that was prepared longer ago is taken to be abandoned. If it is not, it fails. */
    public static final long ABANDONED_AFTER_MILLIS = 5_000;

    @Override
    public BlockId block() {
      return prepare.block();
    }

    @Override
    public void writeTo(Encoder out) {
      prepare.writeFields(out.tag(8).value(base).flag(isProbe));
    }
  }

  /**
   * A reader's prepare, which must prove that somebody wrote exactly this stamp.
   *
   * @param nonces what others say is the server's own nonce for it
   */
  record WriteBack(
      BlockId block, Stamp stamp, List<Tag> nonces, List<Grant.Shown> grants, Payload payload)
      implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(2).value(block).value(stamp).list(nonces).list(grants).value(payload);
    }
  }

  /** The second step, which needs the grants of a quorum. */
  record Commit(BlockId block, Stamp stamp, List<Grant.Shown> grants) implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(3).value(block).value(stamp).list(grants);
    }
  }

  /**
   * Asks for the latest commit.
   *
   * @param version whose piece is wanted, if not that commit's
   */
  record Read(BlockId block, boolean withPiece, Optional<Digest> version) implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(4).value(block).flag(withPiece).optional(version);
    }
  }

  /** Asks which blocks of the volume, from this one on, the server has heard of. */
  record Survey(BlockId block) implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(5).value(block);
    }
  }

  /** Asks how the server is. */
  record Status() implements Request {
    @Override
    public void writeTo(Encoder out) {
      out.tag(6);
    }
  }

  /** Says that every block of some volumes was mended since the server reported this loss. */
  record Rebuilt(long loss, Digest volumes) implements Request {
    @Override
    public void writeTo(Encoder out) {
      out.tag(7).fixed64(loss).value(volumes);
    }
  }
}
