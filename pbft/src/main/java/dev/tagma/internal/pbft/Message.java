package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.protocol.CheckpointCertificate;
import dev.tagma.internal.protocol.CheckpointStatement;
import java.util.List;
import java.util.Optional;

/**
 * A message between PBFT replicas. See sections 4.3 to 4.5 of the PBFT paper (Castro and Liskov,
 * 2002).
 *
 * <p>PRE-PREPARE, PREPARE, COMMIT and DECIDED are not signed, so each counts only for the replica
 * on whose authenticated connection it arrives. Unlike in the paper, CHECKPOINT, VIEW-CHANGE and
 * NEW-VIEW are signed. Any replica can therefore pass them on as proof, and no VIEW-CHANGE-ACK is
 * needed.
 */
public sealed interface Message extends Encodable {
  int PRE_PREPARE = 1;
  int PREPARE = 2;
  int COMMIT = 3;
  int DECIDED = 4;
  int CHECKPOINT = 5;
  int STABLE = 6;
  int VIEW_CHANGE = 7;
  int NEW_VIEW = 8;
  int PROGRESS = 9;

  static Message read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case PRE_PREPARE -> new PrePrepare(in.number(), BatchRange.read(in), BatchRange.read(in));
      case PREPARE -> new Prepare(in.number(), BatchRange.read(in), BatchRange.read(in));
      case COMMIT -> new Commit(in.number(), BatchRange.read(in));
      case DECIDED -> new Decided(in.number(), BatchRange.read(in));
      case CHECKPOINT -> new Checkpoint(CheckpointStatement.read(in), Signature.read(in));
      case STABLE -> new Stable(CheckpointCertificate.read(in));
      case VIEW_CHANGE -> ViewChange.read(in);
      case NEW_VIEW -> NewView.read(in);
      case PROGRESS -> new Progress(in.number(), in.flag(), in.number(), in.number());
      default -> throw Decoder.unknownTag("PBFT message", tag);
    };
  }

  /**
   * A PRE-PREPARE or a PREPARE: a replica's vote for the batch in each of a range of slots. A
   * correct replica votes for only one batch per slot and view.
   */
  sealed interface Vote extends Message {
    long view();

    BatchRange batches();

    /**
     * Returns the COMMITs that were waiting to be sent, and are piggybacked on this vote (PBFT
     * paper, section 6.1).
     */
    BatchRange commits();
  }

  /** The primary's vote, which assigns batches to slots (PBFT paper, section 4.3). */
  record PrePrepare(long view, BatchRange batches, BatchRange commits) implements Vote {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PRE_PREPARE).number(view).value(batches).value(commits);
    }
  }

  /** A backup's vote for batches in slots (PBFT paper, section 4.3). */
  record Prepare(long view, BatchRange batches, BatchRange commits) implements Vote {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PREPARE).number(view).value(batches).value(commits);
    }
  }

  /**
   * States that each of these batches has prepared at the sender in this view, or that the sender
   * knows it to have committed. Unlike the COMMIT of the PBFT paper (section 4.3), it names the
   * batches, so a replica that was given a different batch can tell what has committed.
   */
  record Commit(long view, BatchRange batches) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(COMMIT).number(view).value(batches);
    }
  }

  /**
   * States that the sender has committed these batches, in this view or an earlier one. With f+1
   * equal DECIDEDs, a lagging replica commits the slot too. The PBFT paper has no such message.
   */
  record Decided(long view, BatchRange batches) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(DECIDED).number(view).value(batches);
    }
  }

  /**
   * A replica's signed statement of the history hash and the state root at a committed slot (PBFT
   * paper, section 4.4). A committed slot is final in every view, so the statement always names
   * view 0.
   */
  record Checkpoint(CheckpointStatement statement, Signature signature) implements Message {
    public static Checkpoint sign(Keyring keyring, ReplicaId self, CheckpointStatement statement) {
      return new Checkpoint(statement, statement.sign(keyring, self));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT).value(statement).value(signature);
    }
  }

  /**
   * The certificate of a stable checkpoint, sent to a replica that has missed the CHECKPOINT
   * messages.
   */
  record Stable(CheckpointCertificate certificate) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(STABLE).value(certificate);
    }
  }

  /**
   * The signed content of a VIEW-CHANGE.
   *
   * @param view the view that the replica has entered
   * @param checkpoint the certificate of the replica's highest stable checkpoint, or nothing if it
   *     has none in this epoch
   * @param slots the replica's entries in P and Q above that checkpoint, in slot order
   */
  record ViewChangeBody(long view, Optional<CheckpointCertificate> checkpoint, List<PqEntry> slots)
      implements Encodable {

    public ViewChange sign(Keyring keyring, ReplicaId self) {
      return new ViewChange(this, Signature.of(keyring, self, SignatureDomain.VIEW_CHANGE, this));
    }

    /**
     * Returns the slot of the reported checkpoint, or the slot at which the epoch starts if there
     * is none. This is the low water mark h of the PBFT paper, section 4.4.
     */
    public long checkpointSlot(ClusterConfig cluster) {
      return checkpoint
          .map(certificate -> certificate.statement().checkpoint().slot())
          .orElse(cluster.startSlot());
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(view).optional(checkpoint).list(slots);
    }
  }

  /**
   * States that the signer has left all views before the one that it names (PBFT paper, section
   * 4.5). It reports the signer's stable checkpoint, and the sets P and Q, which hold each later
   * slot's last prepared batch and last vote. It is sent to the new primary, and reaches the other
   * replicas only inside a NEW-VIEW.
   */
  record ViewChange(ViewChangeBody body, Signature signature) implements Message {

    static ViewChange read(Decoder in) {
      return new ViewChange(
          new ViewChangeBody(
              in.number(), in.optional(CheckpointCertificate::read), PqEntry.readAll(in)),
          Signature.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_CHANGE).value(body).value(signature);
    }
  }

  /**
   * A view's base, signed by the view's primary, with the VIEW-CHANGEs that allow that base (PBFT
   * paper, section 4.5). It proves that the view has begun, and any replica may pass it on.
   */
  record NewView(long view, BatchRange base, List<ViewChange> viewChanges, Signature signature)
      implements Message {

    public static NewView sign(
        Keyring keyring, ReplicaId self, long view, BatchRange base, List<ViewChange> viewChanges) {
      return new NewView(
          view,
          base,
          viewChanges,
          Signature.of(keyring, self, SignatureDomain.NEW_VIEW, signedPart(view, base)));
    }

    static NewView read(Decoder in) {
      return new NewView(
          in.number(),
          BatchRange.read(in),
          in.list(Limits.REPLICAS, each -> each.tagged(VIEW_CHANGE, ViewChange::read)),
          Signature.read(in));
    }

    /**
     * Returns the part of a NEW-VIEW that the primary signs. The VIEW-CHANGEs are left out, because
     * any set of them that allows the base serves equally well.
     */
    static Encodable signedPart(long view, BatchRange base) {
      return out -> out.number(view).value(base);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_VIEW).value(signedPart(view, base)).list(viewChanges).value(signature);
    }
  }

  /**
   * A progress report, by which a replica tells its peers what it has, so that they can resend the
   * rest.
   *
   * @param view the latest view that the sender has entered
   * @param active whether the sender has installed that view's base
   * @param committed the last slot that the sender has committed
   * @param stable the slot of the sender's highest stable checkpoint
   */
  record Progress(long view, boolean active, long committed, long stable) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PROGRESS).number(view).flag(active).number(committed).number(stable);
    }
  }
}
