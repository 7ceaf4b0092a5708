package dev.tagma.internal.epoch;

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
import dev.tagma.internal.crypto.Signatures;
import java.util.List;

/**
 * A replica's signed answer to whether it could run under a configuration change. The last approval
 * of a proposal carries these answers, so that execution, and not the approving admin, decides that
 * the replicas are ready and chooses their start values.
 *
 * @param lastSlot the last slot at which the answer counts. The replica keeps the bundles that its
 *     start value depends on only until then
 * @param lastTime the last agreed time at which the answer counts. View changes use up counter
 *     values and no slots, so without this limit the answer could fall any distance behind a silent
 *     replica's counter
 * @param objection why the replica could not run under the change, or an empty string if it could
 * @param counters the value that the replica has seen of each trusted counter, indexed by replica
 *     id
 * @param signature the replica's signature on the other fields and on the change, which has no
 *     start values yet
 */
public record Readiness(
    long lastSlot, long lastTime, String objection, List<Long> counters, Signature signature)
    implements Encodable {
  /** For how long an answer counts. One admin can cause at most one view change a minute. */
  public static final long LIFETIME_MILLIS = 10 * 60_000;

  private static final int MAX_OBJECTION_BYTES = 4096;

  /** Returns the signed answer of a replica about the change that has the given hash. */
  public static Readiness sign(
      Keyring keyring,
      ReplicaId self,
      Digest change,
      long lastSlot,
      long lastTime,
      String objection,
      List<Long> counters) {
    Encodable content =
        out -> out.value(change).value(fields(lastSlot, lastTime, objection, counters));
    return new Readiness(
        lastSlot,
        lastTime,
        objection,
        counters,
        Signature.of(keyring, self, SignatureDomain.READINESS, content));
  }

  public static Readiness read(Decoder in) {
    return new Readiness(
        in.number(),
        in.number(),
        in.text(MAX_OBJECTION_BYTES),
        in.list(Limits.REPLICAS, Decoder::number),
        Signature.read(in));
  }

  public ReplicaId replica() {
    return signature.signer();
  }

  /** Returns whether a replica of this epoch has given this answer about the change with a hash. */
  public boolean isAbout(Digest change, ClusterConfig cluster, Signatures scheme) {
    Digest content = Digest.of(
        new Encoder().value(change).value(fields(lastSlot, lastTime, objection, counters)));
    return signature.isValid(scheme, cluster, SignatureDomain.READINESS, content);
  }

  private static Encodable fields(
      long lastSlot, long lastTime, String objection, List<Long> counters) {
    return out -> {
      out.number(lastSlot).number(lastTime).text(objection).number(counters.size());
      counters.forEach(out::number);
    };
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(fields(lastSlot, lastTime, objection, counters)).value(signature);
  }
}
