package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signature;
import java.util.List;

/**
 * The proof that an epoch has ended, and of what follows it. It is the same for every protocol, so
 * a client can check it.
 *
 * @param signatures of f+1 replicas of the old epoch, each of which has the closing checkpoint
 *     stable and on its disk
 */
public record Handover(Closing closing, List<Signature> signatures) implements Encodable {
  /** The last checkpoint of an epoch, and the change that its state holds. */
  public record Closing(Change change, Snapshot checkpoint) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(change).value(checkpoint);
    }
  }

  public static Handover read(Decoder in) {
    return new Handover(new Closing(Change.read(in), Snapshot.read(in)), Signature.readAll(in));
  }

  Cluster applyTo(Cluster old) {
    return closing.change.applyTo(old).startingFrom(closing.checkpoint);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(closing).list(signatures);
  }
}
