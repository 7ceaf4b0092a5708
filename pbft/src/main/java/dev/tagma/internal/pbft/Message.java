package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Proof;
import java.util.List;
import java.util.Optional;

/**
 * What PBFT's replicas send each other. The three phases count only on their sender's own
 * connection.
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
      case PRE_PREPARE -> new PrePrepare(in.number(), Run.read(in), Run.read(in));
      case PREPARE -> new Prepare(in.number(), Run.read(in), Run.read(in));
      case COMMIT -> new Commit(in.number(), Run.read(in));
      case DECIDED -> new Decided(in.number(), Run.read(in));
      case CHECKPOINT -> new Checkpoint(Claim.read(in), Signature.read(in));
      case STABLE -> new Stable(Proof.read(in));
      case VIEW_CHANGE -> ViewChange.read(in);
      case NEW_VIEW -> NewView.read(in);
      case PROGRESS -> new Progress(in.number(), in.flag(), in.number(), in.number());
      default -> throw Decoder.unknown("PBFT message", tag);
    };
  }

  /** A replica's one vote in a view for each of some slots, with the COMMITs that were waiting. */
  sealed interface Vote extends Message {
    long view();

    Run batches();

    Run commits();
  }

  /** The primary's vote, which gives batches their slots. */
  record PrePrepare(long view, Run batches, Run commits) implements Vote {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PRE_PREPARE).number(view).value(batches).value(commits);
    }
  }

  /** A backup's vote. */
  record Prepare(long view, Run batches, Run commits) implements Vote {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PREPARE).number(view).value(batches).value(commits);
    }
  }

  /**
   * Says that each of these has prepared at the sender in this view, or is known there to have
   * committed.
   */
  record Commit(long view, Run batches) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(COMMIT).number(view).value(batches);
    }
  }

  /**
   * Says that the sender has committed these, in this view or an earlier one. f+1 such decide a
   * slot.
   */
  record Decided(long view, Run batches) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(DECIDED).number(view).value(batches);
    }
  }

  /** A signed claim, of a slot that has committed. */
  record Checkpoint(Claim claim, Signature signature) implements Message {
    public static Checkpoint sign(Keyring keyring, ReplicaId self, Claim claim) {
      return new Checkpoint(claim, claim.sign(keyring, self));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT).value(claim).value(signature);
    }
  }

  /** A stable checkpoint, for a replica that has missed its CHECKPOINTs. */
  record Stable(Proof proof) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(STABLE).value(proof);
    }
  }

  /** What a replica shows for a view: its highest stable checkpoint, and P and Q above that. */
  record Shown(long view, Optional<Proof> checkpoint, List<Past> slots) implements Encodable {

    public ViewChange sign(Keyring keyring, ReplicaId self) {
      return new ViewChange(this, Signature.of(keyring, self, Purpose.VIEW_CHANGE, this));
    }

    /** Returns the slot of its checkpoint, the paper's h. */
    public long low(Cluster cluster) {
      return checkpoint.map(proof -> proof.claim().snapshot().slot()).orElse(cluster.startSlot());
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(view).optional(checkpoint).list(slots);
    }
  }

  /** Says that the signer has left all earlier views, and with what. */
  record ViewChange(Shown shown, Signature signature) implements Message {

    static ViewChange read(Decoder in) {
      return new ViewChange(
          new Shown(in.number(), in.optional(Proof::read), Past.readAll(in)), Signature.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_CHANGE).value(shown).value(signature);
    }
  }

  /**
   * A view's base, with the VIEW-CHANGEs that allow it. It proves that the view has begun, and
   * anyone may pass it on.
   */
  record NewView(long view, Run base, List<ViewChange> viewChanges, Signature signature)
      implements Message {

    public static NewView sign(
        Keyring keyring, ReplicaId self, long view, Run base, List<ViewChange> viewChanges) {
      return new NewView(
          view,
          base,
          viewChanges,
          Signature.of(keyring, self, Purpose.NEW_VIEW, signed(view, base)));
    }

    static NewView read(Decoder in) {
      return new NewView(
          in.number(),
          Run.read(in),
          in.list(Limits.REPLICAS, each -> each.tagged(VIEW_CHANGE, ViewChange::read)),
          Signature.read(in));
    }

    /** Any VIEW-CHANGEs that allow a base are as good as any others, so they are left out. */
    static Encodable signed(long view, Run base) {
      return out -> out.number(view).value(base);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_VIEW).value(signed(view, base)).list(viewChanges).value(signature);
    }
  }

  /** Where a replica stands, so that others can resend what it lacks. */
  record Progress(long view, boolean active, long committed, long stable) implements Message {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PROGRESS).number(view).flag(active).number(committed).number(stable);
    }
  }
}
