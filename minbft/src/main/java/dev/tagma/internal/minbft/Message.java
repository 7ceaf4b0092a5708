package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.function.Function;

/**
 * A message that MinBFT replicas send each other. PREPARE, COMMIT, VIEW-CHANGE and NEW-VIEW are not
 * listed here: each is a {@link StreamMessage}, and travels inside a {@link CertifiedBundle}.
 */
public sealed interface Message extends Encodable
    permits Message.CertifiedBundle,
        Message.Checkpoint,
        Message.CheckpointCertificate,
        Message.Progress,
        Message.Confirm,
        Message.ConfirmCertificate,
        Message.WantEvidence,
        ViewChangeEvidence {
  int CERTIFIED_BUNDLE = 1;
  int CHECKPOINT = 2;
  int CHECKPOINT_CERTIFICATE = 3;
  int PROGRESS = 4;
  int EVIDENCE = 5;
  int WANT_EVIDENCE = 6;
  int CONFIRM = 7;
  int CONFIRM_CERTIFICATE = 8;

  static Message read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case CERTIFIED_BUNDLE -> CertifiedBundle.read(in);
      case CHECKPOINT -> Checkpoint.read(in);
      case CHECKPOINT_CERTIFICATE -> CheckpointCertificate.read(in);
      case PROGRESS -> new Progress(in.number(), in.number(), readCounters(in), readCounters(in));
      case EVIDENCE -> ViewChangeEvidence.read(in);
      case WANT_EVIDENCE -> new WantEvidence(in.list(Limits.REPLICAS, Digest::read));
      case CONFIRM -> Confirm.read(in);
      case CONFIRM_CERTIFICATE -> ConfirmCertificate.read(in);
      default -> throw Decoder.unknownTag("MinBFT message", tag);
    };
  }

  /** Returns a reader for a nested message, which must begin with the given tag. */
  static <T> Function<Decoder, T> tagged(int tag, Function<Decoder, T> reader) {
    return in -> in.tagged(tag, reader);
  }

  private static List<Long> readCounters(Decoder in) {
    return in.list(Limits.REPLICAS, Decoder::number);
  }

  private static void writeCounters(Encoder out, List<Long> counters) {
    out.number(counters.size());
    counters.forEach(out::number);
  }

  /** A bundle with its USIG certificate: one element of its sender's stream. */
  record CertifiedBundle(Bundle bundle, UsigCertificate ui) implements Message {
    static CertifiedBundle read(Decoder in) {
      return new CertifiedBundle(Bundle.read(in), UsigCertificate.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CERTIFIED_BUNDLE).value(bundle).value(ui);
    }
  }

  /**
   * The content of a CHECKPOINT, which its sender signs.
   *
   * @param view the view in which the sender was active when it signed
   * @param truncationPoints a counter value for each replica, by replica id. The sender has checked
   *     that replica's stream up to the value, and found no vote above the checkpoint's slot and no
   *     message of a later view
   */
  record CheckpointStatement(
      ReplicaId sender, long view, CheckpointId checkpointId, List<Long> truncationPoints)
      implements Encodable {
    static CheckpointStatement read(Decoder in) {
      return new CheckpointStatement(
          ReplicaId.read(in), in.number(), CheckpointId.read(in), readCounters(in));
    }

    public Checkpoint sign(Keyring keyring) {
      return new Checkpoint(this, keyring.sign(SignatureDomain.CHECKPOINT, digest()));
    }

    /**
     * Returns whether two statements have the same view and checkpoint id. Their truncation points
     * may differ.
     */
    boolean agreesWith(CheckpointStatement other) {
      return view == other.view && checkpointId.equals(other.checkpointId);
    }

    Digest digest() {
      return Digest.of(encode());
    }

    @Override
    public void writeTo(Encoder out) {
      writeCounters(out.value(sender).number(view).value(checkpointId), truncationPoints);
    }
  }

  /**
   * A CHECKPOINT: a checkpoint statement with its sender's signature. Unlike the CHECKPOINT in
   * section 4 of the MinBFT paper, it has no USIG certificate and is in no stream. So it spends no
   * counter value, and can be sent again with higher truncation points.
   */
  record Checkpoint(CheckpointStatement statement, Bytes signature) implements Message {
    static Checkpoint read(Decoder in) {
      return new Checkpoint(CheckpointStatement.read(in), in.raw(Signatures.SIGNATURE_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT).value(statement).raw(signature);
    }
  }

  /**
   * CHECKPOINTs of at least f+1 replicas that agree on the view and the checkpoint id (MinBFT
   * paper, section 4). They make the checkpoint stable, and prove a truncation point for each
   * stream.
   */
  record CheckpointCertificate(List<Checkpoint> checkpoints) implements Message {
    static CheckpointCertificate read(Decoder in) {
      return new CheckpointCertificate(
          in.list(Limits.REPLICAS, tagged(CHECKPOINT, Checkpoint::read)));
    }

    public CheckpointId checkpointId() {
      return checkpoints.get(0).statement().checkpointId();
    }

    public long view() {
      return checkpoints.get(0).statement().view();
    }

    /**
     * Returns the truncation point that this certificate proves for a replica's stream: the (f+1)th
     * highest of the signers' values, which at least one correct replica has reached. For example,
     * with f = 1 the values 999, 7 and 5 prove 7.
     */
    public long truncationPoint(ReplicaId owner, int f) {
      long[] truncationPoints = checkpoints.stream()
          .mapToLong(each -> each.statement().truncationPoints().get(owner.index()))
          .sorted()
          .toArray();
      return truncationPoints[truncationPoints.length - 1 - f];
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT_CERTIFICATE).list(checkpoints);
    }
  }

  /**
   * A progress report, which tells peers what the sender has, so that they can resend what it
   * lacks.
   *
   * @param firstUnconfirmedView the lowest view whose confirm certificate the sender still needs
   * @param stableSlot the slot of the sender's highest stable checkpoint
   * @param checkedUpTo for each stream, by replica id, the counter value up to which the sender
   *     needs no bundle
   * @param provenTruncationPoints for each stream, by replica id, the highest proven truncation
   *     point that the sender knows
   */
  record Progress(
      long firstUnconfirmedView,
      long stableSlot,
      List<Long> checkedUpTo,
      List<Long> provenTruncationPoints)
      implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PROGRESS).number(firstUnconfirmedView).number(stableSlot);
      writeCounters(out, checkedUpTo);
      writeCounters(out, provenTruncationPoints);
    }
  }

  /**
   * Asks peers for the view-change evidence with these digests, which a NEW-VIEW names and the
   * sender lacks.
   */
  record WantEvidence(List<Digest> digests) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_EVIDENCE).list(digests);
    }
  }

  /**
   * A CONFIRM: a signed statement that the sender has computed this base from the first NEW-VIEW
   * for the base's view, and holds the base's batches. The paper has no such message: see
   * {@link ViewChanger}.
   */
  record Confirm(ReplicaId sender, Position base, Bytes signature) implements Message {
    public static Confirm sign(Keyring keyring, ReplicaId self, Position base) {
      return new Confirm(
          self, base, keyring.sign(SignatureDomain.CONFIRM, Digest.of(base.encode())));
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
   * Equal CONFIRMs of at least f+1 replicas, which prove that a view has begun, and with which
   * base. The certificate for view 0 holds no CONFIRMs, since that view's base is the start of the
   * epoch.
   *
   * @param base the last slots of the view's base, from a stable checkpoint on
   */
  record ConfirmCertificate(long view, HistorySegment base, List<Confirm> confirms)
      implements Message {
    public static ConfirmCertificate ofFirstView(ClusterConfig cluster) {
      return new ConfirmCertificate(0, HistorySegment.startOf(cluster), List.of());
    }

    static ConfirmCertificate read(Decoder in) {
      return new ConfirmCertificate(
          in.number(),
          HistorySegment.read(in),
          in.list(Limits.REPLICAS, tagged(CONFIRM, Confirm::read)));
    }

    /**
     * Returns this certificate without the base's batches up to a stable checkpoint. The result is
     * still valid, because the CONFIRMs sign only the position at which the base ends.
     */
    ConfirmCertificate above(long stableSlot) {
      return new ConfirmCertificate(view, base.above(stableSlot), confirms);
    }

    /** Returns the position at which the base ends, which is what the CONFIRMs sign. */
    public Position position() {
      return base.tip(view);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRM_CERTIFICATE).number(view).value(base).list(confirms);
    }
  }
}
