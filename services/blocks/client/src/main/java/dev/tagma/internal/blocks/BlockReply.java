package dev.tagma.internal.blocks;

import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.coding.StoredFragment;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;

/**
 * A block server's reply to a {@link BlockRequest}. Everything that a reply reports is on the
 * server's disk before the reply is sent.
 */
public sealed interface BlockReply extends Encodable {
  BlockReply DONE = new Done();

  static BlockReply read(Decoder in, CodeParameters codeParams) {
    int tag = in.tag();
    return switch (tag) {
      case 1 ->
        new Prepared(
            in.number(),
            PrepareAck.read(in, codeParams),
            in.number(),
            in.number(),
            TimestampProof.read(in, codeParams));
      case 2 -> DONE;
      case 3 ->
        new ReadResult(
            CommittedWrite.read(in, codeParams),
            in.flag(),
            in.flag(),
            in.optional(each -> StoredFragment.read(each, codeParams)));
      case 4 -> new BlockList(in.list(BlockList.PAGE_SIZE, Decoder::number));
      case 5 -> new ServerStatus(in.number(), in.number(), in.number(), in.fixed64());
      case 6 -> in.constant(Refusal.class);
      default -> throw Decoder.unknownTag("reply", tag);
    };
  }

  /**
   * The reply to a prepare, a write-back or a rewrite that the server has accepted (Loft paper,
   * sections 3.3.2 and 3.5).
   *
   * @param number the number of the timestamp that the server has prepared, which may be lower than
   *     the number requested
   * @param floor the number that a new write must exceed: the number of the server's latest commit,
   *     or the number reserved for a rewrite if that is higher
   * @param previousHighest the highest number that the server had prepared or committed before this
   *     request
   * @param timestampProof the server's proof of its highest number, including this request
   */
  record Prepared(
      long number, PrepareAck ack, long floor, long previousHighest, TimestampProof timestampProof)
      implements BlockReply {
    @Override
    public void writeTo(Encoder out) {
      out.tag(1)
          .number(number)
          .value(ack)
          .number(floor)
          .number(previousHighest)
          .value(timestampProof);
    }
  }

  /**
   * The reply to a commit or to the end of a rebuild that has succeeded. For a commit, it means
   * that the server has committed that timestamp or a later one.
   */
  record Done() implements BlockReply {
    @Override
    public void writeTo(Encoder out) {
      out.tag(2);
    }
  }

  /**
   * The reply to a read.
   *
   * @param rebuilding whether the server has lost its data, and so may have forgotten a later
   *     commit than {@code latest}
   * @param hasAbandonedWrites whether the block has unfinished writes at this server that seem to
   *     be abandoned
   * @param fragment the requested fragment, if one was requested and the server has it
   */
  record ReadResult(
      CommittedWrite latest,
      boolean rebuilding,
      boolean hasAbandonedWrites,
      Optional<StoredFragment> fragment)
      implements BlockReply {
    @Override
    public void writeTo(Encoder out) {
      out.tag(3).value(latest).flag(rebuilding).flag(hasAbandonedWrites).optional(fragment);
    }
  }

  /**
   * One page of the indices of the blocks that a server has records for, in ascending order. A page
   * with fewer than {@link #PAGE_SIZE} indices is the last.
   */
  record BlockList(List<Long> indices) implements BlockReply {
    public static final int PAGE_SIZE = 1024;

    @Override
    public void writeTo(Encoder out) {
      out.tag(4).number(indices.size());
      indices.forEach(out::number);
    }
  }

  /**
   * A server's report on its own storage.
   *
   * @param blocks how many blocks the server has records for
   * @param fragments how many fragments the server stores, committed or staged
   * @param staged how many writes the server has prepared that are neither committed nor
   *     overwritten
   * @param lossId 0 normally. While the server waits to be rebuilt, a random number that identifies
   *     this loss of its data
   */
  record ServerStatus(long blocks, long fragments, long staged, long lossId) implements BlockReply {
    public boolean rebuilding() {
      return lossId != 0;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(5).number(blocks).number(fragments).number(staged).fixed64(lossId);
    }
  }

  /**
   * The reason why a server has refused a request. A constant's name is sent on the wire, so it
   * must not change.
   */
  enum Refusal implements BlockReply {
    NO_SUCH_BLOCK("its blocks.yaml has no such volume, or a smaller one"),
    READ_ONLY("its blocks.yaml says that this client is read-only"),
    FULL("this client has too many unfinished writes there; see 'tagma blocks repair --help'"),
    REBUILDING("it has lost its data, and waits for 'tagma blocks repair'"),
    MISSING("it lacks the fragment"),
    INCONSISTENT("it says that the fragment does not fit its checksum"),
    UNPROVEN("it cannot verify the other servers' MACs; do all have the same blocks.yaml?"),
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
