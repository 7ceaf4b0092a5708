package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signature;
import java.util.List;

/**
 * The proof that an epoch has ended, and of the configuration and checkpoint with which the next
 * one begins. Its form is the same under every protocol, so a client can verify it.
 *
 * @param signatures the signatures on {@code closing} of f+1 executors of the old epoch. An
 *     executor signs only once the closing checkpoint is stable and on its disk
 */
public record EpochCertificate(Closing closing, List<Signature> signatures) implements Encodable {
  /**
   * What an epoch certificate's signers sign: the closing checkpoint, and the configuration change
   * that is recorded in that checkpoint's state.
   */
  public record Closing(ConfigChange change, CheckpointId checkpoint) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(change).value(checkpoint);
    }
  }

  public static EpochCertificate read(Decoder in) {
    return new EpochCertificate(
        new Closing(ConfigChange.read(in), CheckpointId.read(in)), Signature.readAll(in));
  }

  ClusterConfig applyTo(ClusterConfig old) {
    return closing.change.applyTo(old).withInitialCheckpoint(closing.checkpoint);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(closing).list(signatures);
  }
}
