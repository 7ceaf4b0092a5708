package dev.tagma.internal.minbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.minbft.Header.Vote;
import java.util.List;

/** All the headers that waited for a replica's USIG, which one counter value covers. */
public record Bundle(ReplicaId sender, long counter, List<Header> headers) implements Encodable {
  static Bundle read(Decoder in) {
    Bundle bundle =
        new Bundle(ReplicaId.read(in), in.number(), in.list(Cadence.MAX_WINDOW, Header::read));
    require(!bundle.headers.isEmpty(), "a bundle is empty");
    // Votes take about as much heap as wire, so a limit on a stream's bytes then limits both.
    require(
        bundle.headers.size() == 1 || bundle.headers.stream().allMatch(Vote.class::isInstance),
        "a header that is no vote shares its bundle");
    return bundle;
  }

  /** Returns what the USIG certifies. */
  public Digest digest(Cluster cluster) {
    if (last() instanceof Header.NewKey key) {
      return Purpose.RENEWAL.bind(cluster.id(), key.epoch(), sender, key.renewal());
    }
    Header.Earlier content = asEarlier(cluster.epoch());
    return Purpose.BUNDLE.bind(cluster.id(), content.epoch(), sender, content.bundle());
  }

  /** Returns what stands for this bundle of an epoch in later ones, under the same UI. */
  public Bundle inLaterEpochs(long epoch) {
    return isNewKey() ? this : new Bundle(sender, counter, List.of(asEarlier(epoch)));
  }

  private Header.Earlier asEarlier(long epoch) {
    return last() instanceof Header.Earlier earlier
        ? earlier
        : new Header.Earlier(epoch, Digest.of(encode()));
  }

  boolean isNewKey() {
    return last() instanceof Header.NewKey;
  }

  Header last() {
    return headers.get(headers.size() - 1);
  }

  /** Returns the highest slot that it votes for, or 0. */
  long reach() {
    long reach = 0;
    for (Header header : headers) {
      reach = header instanceof Vote vote ? Math.max(reach, vote.slot()) : reach;
    }
    return reach;
  }

  /** Returns the highest view that it speaks of. */
  public long view() {
    long view = 0;
    for (Header header : headers) {
      view = Math.max(view, header.view());
    }
    return view;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(sender).number(counter).list(headers);
  }
}
