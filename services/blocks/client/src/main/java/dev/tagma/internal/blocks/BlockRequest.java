package dev.tagma.internal.blocks;

import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.coding.PreparePayload;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;

/** A client's request to a block server. Every request can be sent again without harm. */
public sealed interface BlockRequest extends Encodable {
  static BlockRequest read(Decoder in, CodeParameters codeParams) {
    int tag = in.tag();
    int n = codeParams.servers();
    return switch (tag) {
      case 1 -> Prepare.read(in, codeParams);
      case 2 ->
        new WriteBack(
            BlockId.read(in),
            WriteTimestamp.read(in),
            in.list(n, Mac128::read),
            in.list(n, each -> PrepareAck.ForServer.read(each, codeParams)),
            PreparePayload.read(in, codeParams));
      case 3 ->
        new Commit(
            BlockId.read(in),
            WriteTimestamp.read(in),
            in.list(n, each -> PrepareAck.ForServer.read(each, codeParams)));
      case 4 -> new Read(BlockId.read(in), in.flag(), in.optional(Digest::read));
      case 5 -> new ListBlocks(BlockId.read(in));
      case 6 -> new Status();
      case 7 -> new EndRebuild(in.fixed64(), Digest.read(in));
      case 8 -> new Rewrite(WriteTimestamp.read(in), in.flag(), Prepare.read(in, codeParams));
      default -> throw Decoder.unknownTag("request", tag);
    };
  }

  /** A request that names a block. A server refuses it if the block lies outside its volumes. */
  sealed interface OfBlock extends BlockRequest {
    BlockId block();
  }

  /**
   * The first round of a write, which asks a server to store its fragment and return a prepare ack
   * (Loft paper, section 3.3.2).
   *
   * @param timestamp the requested timestamp. The number 0 asks for the number after the server's
   *     latest commit
   * @param timestampProofs proofs from other servers, which let this server prepare a number more
   *     than one above its own highest (section 3.5)
   */
  record Prepare(
      BlockId block,
      WriteTimestamp timestamp,
      List<TimestampProof.ForServer> timestampProofs,
      PreparePayload payload)
      implements OfBlock {
    static Prepare read(Decoder in, CodeParameters codeParams) {
      return new Prepare(
          BlockId.read(in),
          WriteTimestamp.read(in),
          in.list(codeParams.servers(), each -> TimestampProof.ForServer.read(each, codeParams)),
          PreparePayload.read(in, codeParams));
    }

    @Override
    public void writeTo(Encoder out) {
      writeFields(out.tag(1));
    }

    private void writeFields(Encoder out) {
      out.value(block).value(timestamp).list(timestampProofs).value(payload);
    }
  }

  /**
   * An admin's prepare of the bytes that a block already holds. Its commit makes servers drop the
   * block's abandoned writes. The Loft paper has no such request.
   *
   * <p>A server accepts a rewrite only if it has committed nothing after {@code readTimestamp}. The
   * rewrite's timestamp then becomes the server's <i>fence</i>: the server accepts no new commit
   * below it. Any two quorums share a correct server. So if a quorum accepts the rewrite, no write
   * between the two timestamps has completed or been read, and none ever will be.
   *
   * <p>A fence could make the write of a client that does not know of it fail. So the admin first
   * sends a <i>probe</i>, which sets no fence and only reserves the timestamp's number. A server
   * refuses the probe if a write may be under way, and later writers choose numbers above the
   * reserved one.
   *
   * @param readTimestamp the timestamp under which the admin has read the bytes
   */
  record Rewrite(WriteTimestamp readTimestamp, boolean isProbe, Prepare prepare)
      implements OfBlock {
    /**
     * The age at which a prepared write that has no commit counts as abandoned. If its writer is
     * only slow, a rewrite makes the write fail.
     */
    public static final long ABANDONED_AFTER_MILLIS = 5_000;

    @Override
    public BlockId block() {
      return prepare.block();
    }

    @Override
    public void writeTo(Encoder out) {
      prepare.writeFields(out.tag(8).value(readTimestamp).flag(isProbe));
    }
  }

  /**
   * A reader's prepare of a timestamp that it has read. Unless that timestamp is the server's
   * latest commit, the reader must prove that a client wrote exactly this timestamp, by the
   * server's own nonce or by f+1 prepare acks.
   *
   * <p>In the Loft paper (section 3.5) a reader proves only the timestamp's number. That would let
   * a read-only client commit other bytes under the current number, and win the tie by their
   * digest.
   *
   * @param nonces the values that other servers have reported as the receiving server's nonce for
   *     this timestamp
   */
  record WriteBack(
      BlockId block,
      WriteTimestamp timestamp,
      List<Mac128> nonces,
      List<PrepareAck.ForServer> acks,
      PreparePayload payload)
      implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(2).value(block).value(timestamp).list(nonces).list(acks).value(payload);
    }
  }

  /**
   * The second round of a write, which must carry valid prepare acks from a quorum (Loft paper,
   * section 3.3.2, {@code s_rpc_commit}).
   */
  record Commit(BlockId block, WriteTimestamp timestamp, List<PrepareAck.ForServer> acks)
      implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(3).value(block).value(timestamp).list(acks);
    }
  }

  /**
   * A request for the server's latest commit of a block, and optionally for a fragment. It combines
   * {@code s_rpc_find_timestamp} and {@code s_rpc_read} of the Loft paper, section 3.3.3.
   *
   * @param version the checksum digest of the version whose fragment is wanted, or empty for the
   *     latest commit's fragment
   */
  record Read(BlockId block, boolean withFragment, Optional<Digest> version) implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(4).value(block).flag(withFragment).optional(version);
    }
  }

  /**
   * A request for one page of the blocks that the server has records for, in the volume of
   * {@code block} and from its index on.
   */
  record ListBlocks(BlockId block) implements OfBlock {
    @Override
    public void writeTo(Encoder out) {
      out.tag(5).value(block);
    }
  }

  /** A request for the server's {@link BlockReply.ServerStatus}. */
  record Status() implements BlockRequest {
    @Override
    public void writeTo(Encoder out) {
      out.tag(6);
    }
  }

  /**
   * An admin's statement that every block has been repaired since the server reported a loss of its
   * data, so that the server can serve again.
   *
   * @param lossId the loss id that the server reported before the repair began
   * @param volumes the digest of the volume catalogue that the repair has covered
   */
  record EndRebuild(long lossId, Digest volumes) implements BlockRequest {
    @Override
    public void writeTo(Encoder out) {
      out.tag(7).fixed64(lossId).value(volumes);
    }
  }
}
