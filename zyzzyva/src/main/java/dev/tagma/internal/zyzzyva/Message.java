package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Proof;
import dev.tagma.internal.protocol.Trail;
import java.util.List;
import java.util.Optional;

/** What Zyzzyva's replicas send each other. */
public sealed interface Message extends Encodable {
  int ORDER = 1;
  int VOTE = 2;
  int CERTIFICATE = 3;
  int CHECKPOINT = 4;
  int STABLE = 5;
  int VIEW_CHANGE = 6;
  int CONFIRM = 7;
  int CONFIRMED = 8;
  int NEW_VIEW = 9;
  int MISBEHAVIOUR = 10;
  int FILL_HOLE = 11;
  int PROGRESS = 12;

  static Message read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case ORDER -> Order.read(in);
      case VOTE -> new Vote(Position.read(in), Signature.read(in));
      case CERTIFICATE -> Certificate.read(in);
      case CHECKPOINT -> new Checkpoint(Claim.read(in), Signature.read(in));
      case STABLE -> new Stable(Proof.read(in));
      case VIEW_CHANGE -> new ViewChange(Shown.read(in), Signature.read(in));
      case CONFIRM -> new Confirm(Position.read(in), Signature.read(in));
      case CONFIRMED -> new Confirmed(in.number(), Trail.read(in), Signature.readAll(in));
      case NEW_VIEW -> new NewView(in.number(), in.list(Limits.REPLICAS, Digest::read));
      case MISBEHAVIOUR ->
        new Misbehaviour(in.tagged(ORDER, Order::read), in.tagged(ORDER, Order::read));
      case FILL_HOLE -> new FillHole(Position.read(in));
      case PROGRESS -> new Progress(Position.read(in), in.flag(), in.number(), in.number());
      default -> throw Decoder.unknown("Zyzzyva message", tag);
    };
  }

  /**
   * The primary's word that its view's log ends with these batches. It signs only the last
   * position, whose hash covers all before it, so anyone can pass on any part of the log that
   * reaches up to there.
   */
  record Order(long view, Trail batches, Signature signature) implements Message {
    public static Order sign(Keyring keyring, ReplicaId self, long view, Trail batches) {
      return new Order(
          view, batches, Signature.of(keyring, self, Purpose.ORDER, batches.tip(view)));
    }

    static Order read(Decoder in) {
      return new Order(in.number(), Trail.read(in), Signature.read(in));
    }

    public Position position() {
      return batches.tip(view);
    }

    Order above(long slot) {
      return new Order(view, batches.above(slot), signature);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ORDER).number(view).value(batches).value(signature);
    }
  }

  /** Two ORDERs of one view that give a slot different histories. */
  record Misbehaviour(Order one, Order other) implements Message {
    boolean isContradiction() {
      long slot = Math.min(one.batches().end(), other.batches().end());
      return one.view() == other.view()
          && Math.max(one.batches().start(), other.batches().start()) <= slot
          && !one.batches().hashAt(slot).equals(other.batches().hashAt(slot));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(MISBEHAVIOUR).value(one).value(other);
    }
  }

  /** Asks the primary for the ORDERs that follow a position. */
  record FillHole(Position known) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(FILL_HOLE).value(known);
    }
  }

  /** Says that a position lies on the signer's log, above the base of its active view. */
  record Vote(Position position, Signature signature) implements Message {
    public static Vote sign(Keyring keyring, ReplicaId self, Position position) {
      return new Vote(position, Signature.of(keyring, self, Purpose.VOTE, position));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VOTE).value(position).value(signature);
    }
  }

  /**
   * Equal VOTEs of n-f replicas, or their CONFIRMs of a view's base. View 0 begins with one that
   * needs no signatures.
   *
   * @param ofBase whether the signatures are of CONFIRMs. The two kinds never count together
   */
  record Certificate(Position position, boolean ofBase, List<Signature> signatures)
      implements Message {
    static Certificate read(Decoder in) {
      return new Certificate(Position.read(in), in.flag(), Signature.readAll(in));
    }

    public long view() {
      return position.view();
    }

    public long slot() {
      return position.slot();
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CERTIFICATE).value(position).flag(ofBase).list(signatures);
    }
  }

  /** A signed claim. */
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

  /**
   * What a replica shows for a view.
   *
   * @param checkpoint the highest stable one that it knows
   * @param certificate its best
   * @param log begins at that checkpoint
   */
  record Shown(long view, Optional<Proof> checkpoint, Certificate certificate, Trail log)
      implements Encodable {
    static Shown read(Decoder in) {
      return new Shown(
          in.number(),
          in.optional(Proof::read),
          in.tagged(CERTIFICATE, Certificate::read),
          Trail.read(in));
    }

    public ViewChange sign(Keyring keyring, ReplicaId self) {
      return new ViewChange(this, Signature.of(keyring, self, Purpose.VIEW_CHANGE, this));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(view).optional(checkpoint).value(certificate).value(log);
    }
  }

  /** Says that the signer has left all earlier views, and with what. */
  record ViewChange(Shown shown, Signature signature) implements Message {
    public Digest digest() {
      return Digest.of(encode());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_CHANGE).value(shown).value(signature);
    }
  }

  /**
   * Names the n-f VIEW-CHANGEs that a view's base is computed from. It counts only on the primary's
   * own connection.
   */
  record NewView(long view, List<Digest> viewChanges) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_VIEW).number(view).list(viewChanges);
    }
  }

  /**
   * Says that the signer has computed this base from a NEW-VIEW, holds its batches, and confirms no
   * other for the view.
   */
  record Confirm(Position base, Signature signature) implements Message {
    public static Confirm sign(Keyring keyring, ReplicaId self, Position base) {
      return new Confirm(base, Signature.of(keyring, self, Purpose.CONFIRM, base));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRM).value(base).value(signature);
    }
  }

  /**
   * A view's first certificate, with what it takes to install the base.
   *
   * @param base its last slots, from a stable checkpoint on
   */
  record Confirmed(long view, Trail base, List<Signature> confirms) implements Message {
    public static Confirmed ofFirstView(Cluster cluster) {
      return new Confirmed(0, Trail.startOf(cluster), List.of());
    }

    public Certificate certificate() {
      return new Certificate(base.tip(view), true, confirms);
    }

    /** Returns it without the batches up to a stable checkpoint. */
    Confirmed above(long stable) {
      return new Confirmed(view, base.above(stable), confirms);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRMED).number(view).value(base).list(confirms);
    }
  }

  /**
   * Where a replica stands, so that others can resend what it lacks.
   *
   * @param ordered its view, and how far it knows that view's log
   * @param certified the slot of its best certificate
   * @param stable the slot of its highest stable checkpoint
   */
  record Progress(Position ordered, boolean active, long certified, long stable)
      implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PROGRESS).value(ordered).flag(active).number(certified).number(stable);
    }
  }
}
