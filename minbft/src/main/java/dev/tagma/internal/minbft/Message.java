package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.usig.Ui;
import java.util.List;
import java.util.function.Function;

/** What MinBFT replicas send each other. */
public sealed interface Message extends Encodable
    permits Message.Certified,
        Message.Checkpoint,
        Message.Proof,
        Message.Progress,
        Message.Confirm,
        Message.Confirmed,
        Message.WantEvidence,
        Evidence {
  int CERTIFIED = 1;
  int CHECKPOINT = 2;
  int PROOF = 3;
  int PROGRESS = 4;
  int EVIDENCE = 5;
  int WANT_EVIDENCE = 6;
  int CONFIRM = 7;
  int CONFIRMED = 8;

  static Message read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case CERTIFIED -> Certified.read(in);
      case CHECKPOINT -> Checkpoint.read(in);
      case PROOF -> Proof.read(in);
      case PROGRESS -> new Progress(in.number(), in.number(), counters(in), counters(in));
      case EVIDENCE -> Evidence.read(in);
      case WANT_EVIDENCE -> new WantEvidence(in.list(Limits.REPLICAS, Digest::read));
      case CONFIRM -> Confirm.read(in);
      case CONFIRMED -> Confirmed.read(in);
      default -> throw Decoder.unknown("MinBFT message", tag);
    };
  }

  static <T> Function<Decoder, T> tagged(int tag, Function<Decoder, T> reader) {
    return in -> in.tagged(tag, reader);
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
    static Certified read(Decoder in) {
      return new Certified(Bundle.read(in), Ui.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CERTIFIED).value(bundle).value(ui);
    }
  }

  /**
   * What a CHECKPOINT says.
   *
   * @param marks for each replica, a counter value up to which the sender has checked that
   *     replica's stream, and found no vote above the snapshot's slot and nothing of a later view
   */
  record Claim(ReplicaId sender, long view, Snapshot snapshot, List<Long> marks)
      implements Encodable {
    static Claim read(Decoder in) {
      return new Claim(ReplicaId.read(in), in.number(), Snapshot.read(in), counters(in));
    }

    public Checkpoint sign(Keyring keyring) {
      return new Checkpoint(this, keyring.sign(Purpose.CHECKPOINT, digest()));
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
    static Checkpoint read(Decoder in) {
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
    static Proof read(Decoder in) {
      return new Proof(in.list(Limits.REPLICAS, tagged(CHECKPOINT, Checkpoint::read)));
    }

    public Snapshot snapshot() {
      return checkpoints.get(0).claim().snapshot();
    }

    public long view() {
      return checkpoints.get(0).claim().view();
    }

    /** Returns the highest mark for a stream that f+1 replicas, and so a correct one, vouch for. */
    public long mark(ReplicaId stream, int f) {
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
   * @param unconfirmed the lowest view whose confirm certificate it has a use for
   * @param stable the slot of its highest stable checkpoint
   * @param checked for each stream, the counter value up to which it needs nothing
   * @param proven for each stream, its proven mark
   */
  record Progress(long unconfirmed, long stable, List<Long> checked, List<Long> proven)
      implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PROGRESS).number(unconfirmed).number(stable);
      writeCounters(out, checked);
      writeCounters(out, proven);
    }
  }

  /** Asks for evidence that a NEW-VIEW names. */
  record WantEvidence(List<Digest> digests) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_EVIDENCE).list(digests);
    }
  }

  /**
   * Says that the sender has computed this base from the first NEW-VIEW for its view, and holds its
   * batches.
   */
  record Confirm(ReplicaId sender, Position base, Bytes signature) implements Message {
    public static Confirm sign(Keyring keyring, ReplicaId self, Position base) {
      return new Confirm(self, base, keyring.sign(Purpose.CONFIRM, Digest.of(base.encode())));
    }

    static Confirm read(Decoder in) {
      return new Confirm(ReplicaId.read(in), Position.read(in), in.raw(Signatures.SIGNATURE_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRM).value(sender).value(base).raw(signature);
    }
  }

  /**
   * A confirm certificate: f+1 equal CONFIRMs, which prove that a view has begun, and with what.
   * View 0 needs none, and begins with the epoch's own start.
   *
   * @param base the last slots of the base, from a stable checkpoint on
   */
  record Confirmed(long view, Trail base, List<Confirm> confirms) implements Message {
    public static Confirmed ofFirstView(Cluster cluster) {
      return new Confirmed(0, Trail.startOf(cluster), List.of());
    }

    static Confirmed read(Decoder in) {
      return new Confirmed(
          in.number(), Trail.read(in), in.list(Limits.REPLICAS, tagged(CONFIRM, Confirm::read)));
    }

    /** Returns it without the batches up to a stable checkpoint. */
    Confirmed above(long stable) {
      return new Confirmed(view, base.above(stable), confirms);
    }

    public Position position() {
      return base.tip(view);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRMED).number(view).value(base).list(confirms);
    }
  }
}
