package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.CheckpointCertificate;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.HistorySegment;
import java.util.List;
import java.util.Optional;

/**
 * A message between Zyzzyva replicas. See section 4.3 and appendix G.1 of the Zyzzyva dissertation
 * (Kotla, 2008).
 */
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
      case CHECKPOINT -> new Checkpoint(CheckpointStatement.read(in), Signature.read(in));
      case STABLE -> new Stable(CheckpointCertificate.read(in));
      case VIEW_CHANGE -> new ViewChange(ViewChangeBody.read(in), Signature.read(in));
      case CONFIRM -> new Confirm(Position.read(in), Signature.read(in));
      case CONFIRMED -> new Confirmed(in.number(), HistorySegment.read(in), Signature.readAll(in));
      case NEW_VIEW -> new NewView(in.number(), in.list(Limits.REPLICAS, Digest::read));
      case MISBEHAVIOUR ->
        new Misbehaviour(in.tagged(ORDER, Order::read), in.tagged(ORDER, Order::read));
      case FILL_HOLE -> new FillHole(Position.read(in));
      case PROGRESS -> new Progress(Position.read(in), in.flag(), in.number(), in.number());
      default -> throw Decoder.unknownTag("Zyzzyva message", tag);
    };
  }

  /**
   * The primary's signed statement that the history of its view ends with these batches. It is the
   * ORDER-REQ of the Zyzzyva dissertation, section 4.3.2, step 2.
   *
   * <p>The primary signs only the last position, whose hash covers all earlier slots. Any replica
   * can therefore pass on, under the same signature, any part of the history that ends at that
   * position.
   */
  record Order(long view, HistorySegment batches, Signature signature) implements Message {
    public static Order sign(Keyring keyring, ReplicaId self, long view, HistorySegment batches) {
      return new Order(
          view, batches, Signature.of(keyring, self, SignatureDomain.ORDER, batches.tip(view)));
    }

    static Order read(Decoder in) {
      return new Order(in.number(), HistorySegment.read(in), Signature.read(in));
    }

    /** Returns the position that the primary has signed, which is that of the last batch. */
    public Position position() {
      return batches.tip(view);
    }

    /** Returns this ORDER without the batches up to a slot. The signature stays valid. */
    Order above(long slot) {
      return new Order(view, batches.above(slot), signature);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ORDER).number(view).value(batches).value(signature);
    }
  }

  /**
   * A proof that a primary is faulty: two ORDERs of one view that give a slot different history
   * hashes. In the Zyzzyva dissertation (section 4.3.2, step 4d) a client can make this proof too.
   * Here only replicas do.
   */
  record Misbehaviour(Order one, Order other) implements Message {
    /**
     * Returns whether the two ORDERs are of one view, and differ in the history hash at the last
     * slot that both cover.
     */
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

  /**
   * Asks the primary for the ORDER of the slots after {@code known}, the last position that the
   * sender knows (Zyzzyva dissertation, section 4.3.2, step 3).
   */
  record FillHole(Position known) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(FILL_HOLE).value(known);
    }
  }

  /**
   * States that a position lies on the signer's history, above the base of the signer's active
   * view. Replicas exchange VOTEs to form commit certificates, as in the commit optimisation of the
   * Zyzzyva dissertation, section 4.4.1.
   */
  record Vote(Position position, Signature signature) implements Message {
    public static Vote sign(Keyring keyring, ReplicaId self, Position position) {
      return new Vote(position, Signature.of(keyring, self, SignatureDomain.VOTE, position));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VOTE).value(position).value(signature);
    }
  }

  /**
   * A commit certificate: the signatures of n-f replicas on one position. A view's first
   * certificate is made of CONFIRMs, by which replicas accept the view's base during the view
   * change. Its later certificates are made of VOTEs for slots above the base. The certificate for
   * the empty base of view 0 needs no signatures.
   *
   * @param ofBase whether all signatures are from CONFIRMs, or else all from VOTEs. They cannot be
   *     mixed, because they state different things: a VOTE says that the position is on the
   *     signer's history, whereas a CONFIRM is signed before the base is installed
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

  /**
   * A replica's signed statement of the history hash and the state root at a slot that a commit
   * certificate of its active view covers. The Zyzzyva dissertation (section 4.3.1) makes a
   * checkpoint stable on f+1 CHECKPOINTs. Here it takes n-f of one view, so that every later base
   * passes through the checkpoint.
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
   * @param certificate the replica's best commit certificate, ranked by view and then by slot
   * @param history the replica's history, from that checkpoint on
   */
  record ViewChangeBody(
      long view,
      Optional<CheckpointCertificate> checkpoint,
      Certificate certificate,
      HistorySegment history)
      implements Encodable {
    static ViewChangeBody read(Decoder in) {
      return new ViewChangeBody(
          in.number(),
          in.optional(CheckpointCertificate::read),
          in.tagged(CERTIFICATE, Certificate::read),
          HistorySegment.read(in));
    }

    public ViewChange sign(Keyring keyring, ReplicaId self) {
      return new ViewChange(this, Signature.of(keyring, self, SignatureDomain.VIEW_CHANGE, this));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(view).optional(checkpoint).value(certificate).value(history);
    }
  }

  /**
   * States that the signer has left all views before the one that it names, and reports the
   * signer's stable checkpoint, best commit certificate and history (Zyzzyva dissertation, appendix
   * G.1.1, step VC2).
   */
  record ViewChange(ViewChangeBody body, Signature signature) implements Message {
    public Digest digest() {
      return Digest.of(encode());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_CHANGE).value(body).value(signature);
    }
  }

  /**
   * Names, by their digests, the n-f VIEW-CHANGEs from which a view's base is computed (Zyzzyva
   * dissertation, appendix G.1.1, step VC3). It is not signed, so it counts only if it arrives on
   * the primary's own connection.
   */
  record NewView(long view, List<Digest> viewChanges) implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_VIEW).number(view).list(viewChanges);
    }
  }

  /**
   * States that the signer has computed this base from a NEW-VIEW, holds the base's batches, and
   * will confirm no other base for the view. It is the VIEW-CONFIRM of the Zyzzyva dissertation,
   * appendix G.1.1, step VC4.
   */
  record Confirm(Position base, Signature signature) implements Message {
    public static Confirm sign(Keyring keyring, ReplicaId self, Position base) {
      return new Confirm(base, Signature.of(keyring, self, SignatureDomain.CONFIRM, base));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRM).value(base).value(signature);
    }
  }

  /**
   * A view's first commit certificate, made of n-f equal CONFIRMs, together with the batch digests
   * that a replica needs to install the view's base. It proves that the view has begun, and any
   * replica may pass it on.
   *
   * @param base the last slots of the base, from a stable checkpoint on
   */
  record Confirmed(long view, HistorySegment base, List<Signature> confirms) implements Message {
    /** Returns the empty base of view 0, which needs no CONFIRMs. */
    public static Confirmed ofFirstView(ClusterConfig cluster) {
      return new Confirmed(0, HistorySegment.startOf(cluster), List.of());
    }

    public Certificate certificate() {
      return new Certificate(base.tip(view), true, confirms);
    }

    /** Returns this message without the base's batches up to the slot of a stable checkpoint. */
    Confirmed above(long stable) {
      return new Confirmed(view, base.above(stable), confirms);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRMED).number(view).value(base).list(confirms);
    }
  }

  /**
   * A progress report, by which a replica tells its peers what it has, so that they can resend the
   * rest.
   *
   * @param ordered the sender's view, with the last position that the sender knows of that view's
   *     history. During a view change, the slot and hash are those of its stable checkpoint
   * @param active whether the sender has installed that view's base
   * @param certificateSlot the slot of the sender's best commit certificate, or 0 during a view
   *     change
   * @param stable the slot of the sender's highest stable checkpoint
   */
  record Progress(Position ordered, boolean active, long certificateSlot, long stable)
      implements Message {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PROGRESS).value(ordered).flag(active).number(certificateSlot).number(stable);
    }
  }
}
