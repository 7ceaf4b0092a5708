package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The checkpoint and the streams that a replica shows to the new primary with its VIEW-CHANGE. The
 * checkpoint and the sender's stream are the fields C<sub>latest</sub> and O of VIEW-CHANGE in
 * section 4 of the MinBFT paper (Veronese et al., 2013).
 *
 * <p>Evidence is validated by its content alone, so all replicas reach the same result, whatever
 * else they know. Every part carries its own certificate, so the evidence needs no signature, and
 * its sender can rebuild it after a restart.
 *
 * @param view the view that the sender is changing to
 * @param checkpoint the certificate of the highest stable checkpoint that the sender knows
 * @param senderStream the sender's stream, up to and including its VIEW-CHANGE
 * @param confirmCertificate the confirm certificate for the view of the sender's highest vote, if
 *     the sender has a vote above the checkpoint
 * @param primaryStream the stream of the primary of the highest vote's view, if that vote is above
 *     both the checkpoint and the view's base
 */
public record ViewChangeEvidence(
    ReplicaId sender,
    long view,
    Optional<CheckpointCertificate> checkpoint,
    StreamExcerpt senderStream,
    Optional<ConfirmCertificate> confirmCertificate,
    StreamExcerpt primaryStream)
    implements Message {
  /**
   * Consecutive bundles of one replica's stream.
   *
   * @param truncationCertificate the checkpoint certificate that proves the truncation point after
   *     which the bundles begin. If it is empty, they begin after the epoch's start value
   */
  public record StreamExcerpt(
      Optional<CheckpointCertificate> truncationCertificate, List<CertifiedBundle> bundles)
      implements Encodable {
    public static final StreamExcerpt NONE = new StreamExcerpt(Optional.empty(), List.of());

    static StreamExcerpt read(Decoder in) {
      return new StreamExcerpt(
          readCheckpointCertificate(in),
          in.list(Integer.MAX_VALUE, Message.tagged(CERTIFIED_BUNDLE, CertifiedBundle::read)));
    }

    List<StreamMessage> messages() {
      return bundles.stream().flatMap(each -> each.bundle().messages().stream()).toList();
    }

    /**
     * Returns the excerpt's votes, without the void ones. A vote is void if a VIEW-CHANGE for a
     * later view precedes it in the excerpt.
     */
    List<Vote> votes() {
      List<Vote> votes = new ArrayList<>();
      long enteredView = 0;
      for (StreamMessage message : messages()) {
        if (message instanceof ViewChange) {
          enteredView = Math.max(enteredView, message.view());
        } else if (message instanceof Vote vote && vote.view() >= enteredView) {
          votes.add(vote);
        }
      }
      return votes;
    }

    /**
     * Returns the excerpt's highest vote, by view and then by slot. The result is empty if no vote
     * is above the checkpoint's slot.
     */
    public Optional<Vote> highestVote(long checkpointSlot) {
      List<Vote> votes = votes();
      return votes.stream().anyMatch(vote -> vote.slot() > checkpointSlot)
          ? votes.stream().max(Vote.RANK)
          : Optional.empty();
    }

    @Override
    public void writeTo(Encoder out) {
      out.optional(truncationCertificate).list(bundles);
    }
  }

  static ViewChangeEvidence read(Decoder in) {
    return new ViewChangeEvidence(
        ReplicaId.read(in),
        in.number(),
        readCheckpointCertificate(in),
        StreamExcerpt.read(in),
        in.optional(Message.tagged(CONFIRM_CERTIFICATE, ConfirmCertificate::read)),
        StreamExcerpt.read(in));
  }

  private static Optional<CheckpointCertificate> readCheckpointCertificate(Decoder in) {
    return in.optional(Message.tagged(CHECKPOINT_CERTIFICATE, CheckpointCertificate::read));
  }

  /** Returns the digest by which a NEW-VIEW names this evidence. */
  public Digest digest() {
    return Digest.of(encode());
  }

  /**
   * Returns every checkpoint certificate that this evidence cites, for its checkpoint or for a
   * truncation point.
   */
  List<CheckpointCertificate> checkpointCertificates() {
    return Stream.of(
            checkpoint, senderStream.truncationCertificate(), primaryStream.truncationCertificate())
        .flatMap(Optional::stream)
        .toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.tag(EVIDENCE)
        .value(sender)
        .number(view)
        .optional(checkpoint)
        .value(senderStream)
        .optional(confirmCertificate)
        .value(primaryStream);
  }
}
