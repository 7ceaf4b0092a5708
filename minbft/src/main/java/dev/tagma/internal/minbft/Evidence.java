package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.minbft.Header.ViewChange;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Proof;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * What a replica shows with its VIEW-CHANGE. It is judged by its content alone, so all judges
 * agree, whatever else they know. Every part carries its own proof, so it needs no signature, and
 * can be rebuilt after a restart.
 *
 * @param checkpoint the highest stable checkpoint that the sender knows
 * @param own its stream, up to the VIEW-CHANGE
 * @param voted the confirm certificate of the view of its highest vote, if it has one above the
 *     checkpoint
 * @param primary the stream of that view's primary, if that vote is also above the view's base
 */
public record Evidence(
    ReplicaId sender,
    long view,
    Optional<Proof> checkpoint,
    Excerpt own,
    Optional<Confirmed> voted,
    Excerpt primary)
    implements Message {
  /** A stream from a proven mark, or else from its beginning. */
  public record Excerpt(Optional<Proof> mark, List<Certified> bundles) implements Encodable {
    public static final Excerpt NONE = new Excerpt(Optional.empty(), List.of());

    static Excerpt read(Decoder in) {
      return new Excerpt(
          proof(in), in.list(Integer.MAX_VALUE, Message.tagged(CERTIFIED, Certified::read)));
    }

    List<Header> headers() {
      return bundles.stream().flatMap(each -> each.bundle().headers().stream()).toList();
    }

    /** Returns its votes, without those that a VIEW-CHANGE in it has made void. */
    List<Vote> votes() {
      List<Vote> votes = new ArrayList<>();
      long entered = 0;
      for (Header header : headers()) {
        if (header instanceof ViewChange) {
          entered = Math.max(entered, header.view());
        } else if (header instanceof Vote vote && vote.view() >= entered) {
          votes.add(vote);
        }
      }
      return votes;
    }

    /** Returns its highest vote by view and slot, unless a checkpoint covers all its votes. */
    public Optional<Vote> highestVote(long checkpoint) {
      List<Vote> votes = votes();
      return votes.stream().anyMatch(vote -> vote.slot() > checkpoint)
          ? votes.stream().max(Vote.RANK)
          : Optional.empty();
    }

    @Override
    public void writeTo(Encoder out) {
      out.optional(mark).list(bundles);
    }
  }

  static Evidence read(Decoder in) {
    return new Evidence(
        ReplicaId.read(in),
        in.number(),
        proof(in),
        Excerpt.read(in),
        in.optional(Message.tagged(CONFIRMED, Confirmed::read)),
        Excerpt.read(in));
  }

  private static Optional<Proof> proof(Decoder in) {
    return in.optional(Message.tagged(PROOF, Proof::read));
  }

  public Digest digest() {
    return Digest.of(encode());
  }

  List<Proof> proofs() {
    return Stream.of(checkpoint, own.mark(), primary.mark())
        .flatMap(Optional::stream)
        .toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.tag(EVIDENCE)
        .value(sender)
        .number(view)
        .optional(checkpoint)
        .value(own)
        .optional(voted)
        .value(primary);
  }
}
