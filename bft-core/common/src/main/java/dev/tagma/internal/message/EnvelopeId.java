package dev.tagma.internal.message;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/**
 * The claim that an envelope comes from a client, which is what a replica vouches for.
 *
 * <p>The digest alone would not do. A backup vouches without seeing the envelope, so it cannot tell
 * whose name is in the header. A faulty client could put its own MAC on the digest of an envelope
 * that names another client.
 */
public record EnvelopeId(ClientId client, Digest digest) implements Encodable {
  public static EnvelopeId of(Envelope envelope) {
    return new EnvelopeId(envelope.header().client(), envelope.digest());
  }

  public static List<EnvelopeId> readList(Decoder in) {
    return in.list(
        Limits.VOUCH_LIST_ENVELOPES,
        each -> new EnvelopeId(ClientId.read(each), Digest.read(each)));
  }

  /** Returns the digest by which a {@link Vouch} names a list. */
  public static Digest digestOf(List<EnvelopeId> list) {
    return Digest.of(new Encoder().list(list));
  }

  /**
   * Returns whether vouching may take the place of a client's signature. It may not for those who
   * can change the cluster or copy its state: admins, clients with the role {@code backup}, and
   * replicas.
   */
  public static boolean mayBeVouchedFor(ClientId client, ClusterConfig cluster) {
    return cluster.clients().containsKey(client) && !cluster.isAdminOrBackup(client);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(client).value(digest);
  }
}
