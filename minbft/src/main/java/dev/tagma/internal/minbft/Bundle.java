package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Purpose;
import java.util.List;

/** All the votes that waited for a replica's USIG, which one counter value covers. */
record Bundle(ReplicaId sender, long counter, List<Vote> votes) implements Encodable {
  static Bundle read(Decoder in) {
    Bundle bundle =
        new Bundle(ReplicaId.read(in), in.number(), in.list(Cadence.MAX_WINDOW, Vote::read));
    MalformedException.require(!bundle.votes.isEmpty(), "a bundle is empty");
    return bundle;
  }

  /** Returns what the USIG certifies. */
  Digest digest(Cluster cluster) {
    return Purpose.BUNDLE.bind(cluster, sender, Digest.of(encode()));
  }

  /** Returns whether each vote is for a higher slot than the one before, from a slot on. */
  boolean risesAbove(long slot) {
    long last = slot;
    for (Vote vote : votes) {
      if (vote.position().slot() <= last) {
        return false;
      }
      last = vote.position().slot();
    }
    return true;
  }

  /** Returns the highest slot that it votes for. */
  long reach() {
    long reach = 0;
    for (Vote vote : votes) {
      reach = Math.max(reach, vote.position().slot());
    }
    return reach;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(sender).number(counter).list(votes);
  }
}
