package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.net.LoopLease;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.ReplicaServer;
import dev.tagma.internal.server.Restarter;
import dev.tagma.internal.server.ServiceSource;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * A Zyzzyva cluster's folder in epoch 0, and generated epochs that follow. Each gives replica 1 new
 * keys, as a recovery does, and some admit or revoke a client. No state stands behind their
 * checkpoints.
 */
final class LongChain implements AutoCloseable {
  private static final ClientId GUEST = new ClientId("guest");
  private static final ReplicaId RENEWED = new ReplicaId(1);

  private final Path folder;
  private final Map<ReplicaId, Keyring> signers = new TreeMap<>();
  private final List<Transport> servers = new ArrayList<>();
  private Epochs epochs;

  LongChain(Path folder) throws IOException {
    this.folder = folder;
    epochs = Epochs.of(ClusterCreator.create(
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

  Epochs grow(int count) {
    for (int i = 0; i < count; i++) {
      epochs = epochs.then(next(), Ed25519Signatures.fastest());
    }
    return epochs;
  }

  /** Listens as replicas 0 and 2 of the last epoch, which give handovers and nothing else. */
  void serve() throws IOException {
    for (ReplicaId id : signers.keySet()) {
      Transport transport =
          new Transport(epochs, id, keys(id).tls(), LoopLease.own(1), later -> {});
      servers.add(transport);
      transport.listen(epochs.current().member(id).address(), Receiver.DEAF);
    }
  }

  @Override
  public void close() {
    servers.forEach(Transport::close);
  }

  /** Runs the client in a folder until that holds the last epoch. */
  void catchUpClient(String name) throws InterruptedException {
    TagmaClient client = TagmaClient.connect(folder.resolve(name));
    try (client) {
      Shell.await(() -> isInLastEpoch(folder.resolve(name)));
    }
  }

  /** Runs replica 3 until its folder holds the last epoch. */
  void catchUpReplica() throws InterruptedException {
    Path path = folder.resolve("replica-3");
    try (ReplicaServer server = ReplicaServer.start(
        ReplicaFolder.read(path), ServiceSource.configured(), Restarter.NONE, () -> {})) {
      Shell.await(() -> server.stopped().isDone() || isInLastEpoch(path));
      assertThat(server.stopped()).isNotDone();
    }
  }

  private boolean isInLastEpoch(Path member) {
    return ClusterFile.read(member).equals(epochs.current());
  }

  private Handover next() {
    Cluster old = epochs.current();
    Draft draft = new Draft(old);
    draft.seat(RENEWED, old.member(RENEWED).address(), newKeys());
    if (old.epoch() % 10 == 2) {
      draft.admit(new Cluster.Client(GUEST, Caller.Role.READ_ONLY, newKeys()));
    } else if (old.epoch() % 10 == 7) {
      draft.revoke(GUEST);
    }
    Handover.Closing closing = new Handover.Closing(
        draft.change(), new Snapshot(old.startSlot() + 1, old.digest(), old.digest()));
    return new Handover(
        closing,
        signers.entrySet().stream()
            .map(signer ->
                Signature.of(signer.getValue().in(old), signer.getKey(), Purpose.HANDOVER, closing))
            .toList());
  }

  private static PublicKeys newKeys() {
    Bytes key = KeyFolder.random(PublicKeys.SIGNING_BYTES);
    return new PublicKeys(key, Digest.of(key));
  }

  private KeyFolder keys(ReplicaId id) {
    return new KeyFolder(ReplicaFolder.in(folder, id));
  }
}
