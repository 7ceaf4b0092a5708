package dev.tagma.internal.minbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import java.util.List;

/**
 * The stream messages that share one counter value and one USIG certificate. A bundle holds either
 * the votes that were waiting for the USIG, or a single message of another kind.
 *
 * <p>The MinBFT paper (section 4) certifies each message separately. With bundles, a slow USIG
 * costs latency but not throughput.
 */
public record Bundle(ReplicaId sender, long counter, List<StreamMessage> messages)
    implements Encodable {
  static Bundle read(Decoder in) {
    Bundle bundle = new Bundle(
        ReplicaId.read(in),
        in.number(),
        in.list(CheckpointInterval.MAX_WINDOW, StreamMessage::read));
    require(!bundle.messages.isEmpty(), "a bundle is empty");
    // Only votes may share a bundle. A vote takes about as much heap as it takes bytes on the wire,
    // whereas a VIEW-CHANGE of a few bytes takes many times more. With this rule, the limit on a
    // stream's encoded size limits its heap use too.
    require(
        bundle.messages.size() == 1 || bundle.messages.stream().allMatch(Vote.class::isInstance),
        "a stream message that is not a vote shares its bundle");
    return bundle;
  }

  /**
   * Returns the digest that the USIG certifies for this bundle. A placeholder has the digest of the
   * bundle that it replaces, so one USIG certificate is valid for both.
   */
  public Digest digest(ClusterConfig cluster) {
    if (last() instanceof StreamMessage.NewKey key) {
      return SignatureDomain.RENEWAL.bind(cluster.id(), key.epoch(), sender, key.renewal());
    }
    StreamMessage.Placeholder content = placeholderMessage(cluster.epoch());
    return SignatureDomain.BUNDLE.bind(
        cluster.id(), content.epoch(), sender, content.bundleDigest());
  }

  /**
   * Returns the placeholder that replaces this bundle in later epochs, under the same USIG
   * certificate. A NEW-KEY bundle is valid in every epoch, and is returned unchanged.
   *
   * @param epoch the epoch in which this bundle was certified
   */
  public Bundle asPlaceholder(long epoch) {
    return isNewKey() ? this : new Bundle(sender, counter, List.of(placeholderMessage(epoch)));
  }

  private StreamMessage.Placeholder placeholderMessage(long epoch) {
    return last() instanceof StreamMessage.Placeholder placeholder
        ? placeholder
        : new StreamMessage.Placeholder(epoch, Digest.of(encode()));
  }

  boolean isNewKey() {
    return last() instanceof StreamMessage.NewKey;
  }

  StreamMessage last() {
    return messages.get(messages.size() - 1);
  }

  /** Returns the highest slot that this bundle votes for, or 0 if it holds no vote. */
  long highestVotedSlot() {
    long highestVotedSlot = 0;
    for (StreamMessage message : messages) {
      highestVotedSlot =
          message instanceof Vote vote ? Math.max(highestVotedSlot, vote.slot()) : highestVotedSlot;
    }
    return highestVotedSlot;
  }

  /** Returns the highest view of any message in this bundle. */
  public long view() {
    long view = 0;
    for (StreamMessage message : messages) {
      view = Math.max(view, message.view());
    }
    return view;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(sender).number(counter).list(messages);
  }
}
