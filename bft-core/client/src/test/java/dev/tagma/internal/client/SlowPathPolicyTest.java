package dev.tagma.internal.client;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SlowPathPolicyTest {
  private static final Signatures SCHEME = Ed25519Signatures.fastest();
  private static final Bytes SECRET = Bytes.of(new byte[32]);
  private static final PublicKeys KEYS =
      new PublicKeys(SCHEME.publicKey(SECRET), Digest.of(SECRET));
  private static final ClientId CLIENT = new ClientId("client");
  private static final SessionId EVICTED = new SessionId(1, 1);

  private final ClusterConfig cluster = new ClusterConfig(
      Bytes.of(new byte[ClusterConfig.ID_BYTES]),
      0,
      ProtocolKind.ZYZZYVA,
      1,
      0,
      new ServiceSpec("kv", Optional.empty()),
      UsigForm.HMAC,
      CheckpointInterval.DEFAULT,
      IntStream.range(0, 4)
          .mapToObj(index -> new ClusterConfig.Member(
              new ReplicaId(index),
              new Address("test", index + 1),
              KEYS,
              new UsigPin(UsigBackend.NONSECURE, SECRET, 0)))
          .toList(),
      Map.of(CLIENT, new ClusterConfig.Client(CLIENT, Caller.Role.READ_WRITE, KEYS)),
      ExecutionRules.LATEST,
      new ReplicaId(0),
      Optional.empty());

  /**
   * Operation 0 of a session completes on the slow path, without replica 3. Then all replicas reply
   * to operation 0 of the session that replaces it.
   */
  @Test
  void theRepliesOfANewSessionAreNotLateRepliesToAnEnvelopeOfTheOldOne() {
    SlowPathPolicy policy = new SlowPathPolicy(cluster, new ReplicaConnections(cluster, 0));
    Envelope signed = Envelope.sign(
        new Envelope.Header(CLIENT, EVICTED, 0, 0),
        List.of(Operation.NOTHING),
        new Keyring(cluster, CLIENT, SCHEME, SECRET));
    InFlightEnvelope envelope = new InFlightEnvelope(cluster, signed, List.of(), 0, 1_000);
    for (ReplicaId replica : cluster.replicas().subList(0, 3)) {
      envelope.addReply(replica, reply(EVICTED, 1), 1);
    }
    policy.onCompleted(envelope, 1);

    for (ReplicaId replica : cluster.replicas()) {
      policy.onReply(replica, reply(new SessionId(9, 2), 9), 60_000);
    }
    assertThat(envelope.hasFastQuorum()).isFalse();

    policy.onReply(new ReplicaId(3), reply(EVICTED, 1), 60_000);
    assertThat(envelope.hasFastQuorum()).isTrue();
  }

  private static ToClient.Reply reply(SessionId session, long slot) {
    return new ToClient.Reply(
        0,
        new Position(0, slot, Digest.of(Bytes.EMPTY)),
        CommitLevel.LOCAL_COMMIT,
        session,
        0,
        EncodedResults.whole(Bytes.utf8("results")));
  }
}
