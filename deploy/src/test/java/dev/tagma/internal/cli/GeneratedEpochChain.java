package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.net.EventLoopLease;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.ReplicaServer;
import dev.tagma.internal.server.RestartPolicy;
import dev.tagma.internal.server.ServiceSource;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * A test fixture that generates a long chain of epochs without running a cluster. It creates the
 * folder of a Zyzzyva cluster in epoch 0, and signs later epoch certificates with the keys of
 * replicas 0 and 2.
 *
 * <p>Each epoch gives replica 1 new keys, as a recovery does, and some epochs also add or revoke a
 * client. The closing checkpoints are invented, so no state matches them.
 */
final class GeneratedEpochChain implements AutoCloseable {
  private static final ClientId GUEST = new ClientId("guest");
  private static final ReplicaId RENEWED_REPLICA = new ReplicaId(1);

  private final Path folder;
  private final Map<ReplicaId, Keyring> signers = new TreeMap<>();
  private final List<Transport> servers = new ArrayList<>();
  private EpochChain epochs;

  GeneratedEpochChain(Path folder) throws IOException {
    this.folder = folder;
    epochs = EpochChain.of(ClusterCreator.create(
        folder,
        ClusterPlan.local(
            ProtocolKind.ZYZZYVA,
            1,
            "null",
            new UsigKeys(UsigBackend.NONSECURE, UsigForm.SIGNATURE),
            Durability.SYNC)));
    for (ReplicaId id : List.of(new ReplicaId(0), new ReplicaId(2))) {
      signers.put(id, keys(id).keyring(epochs.current(), id));
    }
  }

  /**
   * Appends {@code count} epochs to the chain in memory, and returns the whole chain. No folder is
   * changed.
   */
  EpochChain grow(int count) {
    for (int i = 0; i < count; i++) {
      epochs = epochs.append(nextCertificate(), Ed25519Signatures.fastest());
    }
    return epochs;
  }

  /**
   * Listens on the addresses of replicas 0 and 2 in the latest epoch. These servers send epoch
   * certificates to any peer that lacks them, and ignore all messages.
   */
  void serveEpochCertificates() throws IOException {
    for (ReplicaId id : signers.keySet()) {
      Transport transport =
          new Transport(epochs, id, keys(id).tls(), EventLoopLease.exclusive(1), later -> {});
      servers.add(transport);
      transport.listen(epochs.current().member(id).address(), Receiver.NO_OP);
    }
  }

  @Override
  public void close() {
    servers.forEach(Transport::close);
  }

  /** Runs the client whose folder has this name, until that folder has reached the latest epoch. */
  void catchUpClient(String name) throws InterruptedException {
    TagmaClient client = TagmaClient.connect(folder.resolve(name));
    try (client) {
      Shell.await(() -> isInLatestEpoch(folder.resolve(name)));
    }
  }

  /** Runs replica 3 until its folder has reached the latest epoch. */
  void catchUpReplica() throws InterruptedException {
    Path path = folder.resolve("replica-3");
    try (ReplicaServer server = ReplicaServer.start(
        ReplicaFolder.read(path), ServiceSource.configured(), RestartPolicy.NONE, () -> {})) {
      Shell.await(() -> server.stopped().isDone() || isInLatestEpoch(path));
      assertThat(server.stopped()).isNotDone();
    }
  }

  private boolean isInLatestEpoch(Path member) {
    return ClusterFile.read(member).equals(epochs.current());
  }

  private EpochCertificate nextCertificate() {
    ClusterConfig old = epochs.current();
    ConfigBuilder builder = new ConfigBuilder(old);
    builder.setMember(RENEWED_REPLICA, old.member(RENEWED_REPLICA).address(), randomPublicKeys());
    if (old.epoch() % 10 == 2) {
      builder.putClient(new ClusterConfig.Client(GUEST, Caller.Role.READ_ONLY, randomPublicKeys()));
    } else if (old.epoch() % 10 == 7) {
      builder.removeClient(GUEST);
    }
    EpochCertificate.Closing closing = new EpochCertificate.Closing(
        builder.buildChange(), new CheckpointId(old.startSlot() + 1, old.digest(), old.digest()));
    return new EpochCertificate(
        closing,
        signers.entrySet().stream()
            .map(signer -> Signature.of(
                signer.getValue().forEpoch(old),
                signer.getKey(),
                SignatureDomain.HANDOVER,
                closing))
            .toList());
  }

  /** Returns random public keys, for which nobody has the private keys. */
  private static PublicKeys randomPublicKeys() {
    Bytes key = KeyFolder.random(PublicKeys.SIGNING_BYTES);
    return new PublicKeys(key, Digest.of(key));
  }

  private KeyFolder keys(ReplicaId id) {
    return new KeyFolder(ReplicaFolder.in(folder, id));
  }
}
