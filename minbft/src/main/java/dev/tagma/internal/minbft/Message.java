package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.usig.Ui;
import java.util.List;

/** What MinBFT replicas send each other. All but {@link Progress} may be passed on by anyone. */
sealed interface Message extends Encodable {
  int CERTIFIED = 1;
  int CHECKPOINT = 2;
  int PROOF = 3;
  int PROGRESS = 4;

  static Message read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case CERTIFIED -> new Certified(Bundle.read(in), Ui.read(in));
      case CHECKPOINT -> new Checkpoint(Claim.read(in), in.raw(Signatures.SIGNATURE_BYTES));
      case PROOF -> new Proof(in.list(Limits.REPLICAS, Checkpoint::readTagged));
      case PROGRESS -> new Progress(in.number(), counters(in), counters(in));
      default -> throw Decoder.unknown("MinBFT message", tag);
    };
  }

  private static List<Long> counters(Decoder in) {
    return in.list(Limits.REPLICAS, Decoder::number);
  }

  private static void writeCounters(Encoder out, List<Long> counters) {
    out.number(counters.size());
    counters.forEach(out::number);
  }

  /** A bundle with its UI: one step of its sender's stream. */
  record Certified(Bundle bundle, Ui ui) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(CERTIFIED).value(bundle).value(ui);
    }
  }

  /**
   * What a CHECKPOINT says.
   *
   * @param marks for each replica, a counter value up to which the sender has checked that
   *     replica's stream and found no vote above the snapshot's slot
   */
  record Claim(ReplicaId sender, long view, Snapshot snapshot, List<Long> marks)
      implements Encodable {
    static Claim read(Decoder in) {
      return new Claim(ReplicaId.read(in), in.number(), Snapshot.read(in), counters(in));
    }

    boolean agreesWith(Claim other) {
      return view == other.view && snapshot.equals(other.snapshot);
    }

    Digest digest() {
      return Digest.of(encode());
    }

    @Override
    public void writeTo(Encoder out) {
      writeCounters(out.value(sender).number(view).value(snapshot), marks);
    }
  }

  /** A signed claim. It stands outside the streams, and spends no counter value. */
  record Checkpoint(Claim claim, Bytes signature) implements Message {
    private static Checkpoint readTagged(Decoder in) {
      MalformedException.require(
          in.tag() == CHECKPOINT, "a proof holds something other than a CHECKPOINT");
      return new Checkpoint(Claim.read(in), in.raw(Signatures.SIGNATURE_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT).value(claim).raw(signature);
    }
  }

  /**
   * Agreeing CHECKPOINTs of at least f+1 replicas. They make a checkpoint stable, and prove marks.
   */
  record Proof(List<Checkpoint> checkpoints) implements Message {
    Snapshot snapshot() {
      return checkpoints.get(0).claim().snapshot();
    }

    /** Returns the highest mark for a stream that f+1 replicas, and so a correct one, vouch for. */
    long mark(ReplicaId stream, int f) {
      long[] marks = checkpoints.stream()
          .mapToLong(each -> each.claim().marks().get(stream.index()))
          .sorted()
          .toArray();
      return marks[marks.length - 1 - f];
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(PROOF).list(checkpoints);
    }
  }

  /**
   * Where a replica stands, so that others can resend what it lacks.
   *
   * @param stable the slot of its highest stable checkpoint
   * @param checked for each stream, the counter value up to which it needs nothing
   * @param proven for each stream, its proven mark
   */
  record Progress(long stable, List<Long> checked, List<Long> proven) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PROGRESS).number(stable);
      writeCounters(out, checked);
      writeCounters(out, proven);
    }
  }
}
