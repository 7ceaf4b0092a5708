package dev.tagma.internal.system.monitoring;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.StreamMessage;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.system.fixture.MetricsClient;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.replica.TagmaReplica;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Base64;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that a replica's {@code /health} endpoint reports a diverged state and a cloned trusted
 * counter. The replicas run in this JVM, on real sockets and disks.
 */
@Tag("long")
class HealthCheckIT extends ShellTestBase {
  private static final int CHECKPOINT_INTERVAL = 4;

  private final Deque<TagmaReplica> runningReplicas = new ArrayDeque<>();
  private int basePort;

  /**
   * A service that stores a fixed value under the key that a command names. Replicas that are given
   * different values reach different states, as with a nondeterministic service.
   */
  private record FixedValueService(String value) implements Service {
    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      tx.put(command, Bytes.utf8(value));
      return Bytes.EMPTY;
    }

    @Override
    public Bytes query(Bytes query, State state) {
      return Bytes.EMPTY;
    }
  }

  @AfterEach
  void stopAll() {
    while (!runningReplicas.isEmpty()) {
      runningReplicas.remove().close();
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT"})
  void everyReplicaIsUnhealthyWhenAllStatesDiffer(ProtocolKind protocol) throws Exception {
    createCluster(protocol);
    shell.replicaIds().forEach(id -> startReplica(id, "of replica " + id));

    writeUntilCheckpoint();

    for (int id : shell.replicaIds()) {
      new MetricsClient(basePort, id)
          .awaitHealth(503, "its state at slot " + CHECKPOINT_INTERVAL + " differs from");
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT"})
  void onlyTheDivergedReplicaIsUnhealthyWhenOneStateDiffers(ProtocolKind protocol)
      throws Exception {
    createCluster(protocol);
    shell.replicaIds().forEach(id -> startReplica(id, id == 1 ? "odd" : "usual"));

    writeUntilCheckpoint();

    new MetricsClient(basePort, 1)
        .awaitHealth(503, "slot " + CHECKPOINT_INTERVAL + " was not the stable checkpoint's");
    MetricsClient correct = new MetricsClient(basePort, 0);
    Shell.await(() -> correct.sum("tagma_checkpoint_slot") == CHECKPOINT_INTERVAL);
    assertThat(correct.get("/health").body()).isEqualTo("ok\n");
  }

  @Test
  void aReplicaThatSawAClonedCounterIsUnhealthyUntilTheEvidenceIsMovedAway() throws Exception {
    createCluster(ProtocolKind.MINBFT);
    startReplica(0, "usual");
    startReplica(1, "usual");
    MetricsClient observer = new MetricsClient(basePort, 1);
    Path evidence = folder.resolve("c/replica-1/data/alarm");
    String alarm = "replica 2 has certified two messages as number 1 in epoch 0";
    ReplicaFolder cloned = ReplicaFolder.read(folder.resolve("c/replica-2"));
    List<Message> conflicting =
        List.of(certifyWithCounterValueOne(cloned, 1), certifyWithCounterValueOne(cloned, 2));

    try (Transport transport = new Transport(
        cloned.epochs(),
        cloned.id(),
        new KeyFolder(cloned.path()).tls(),
        EventLoopLease.exclusive(1),
        later -> {})) {
      transport.dial(sender(conflicting));
      observer.awaitHealth(503, alarm);
    }
    stopAll();
    startReplica(0, "usual");
    startReplica(1, "usual");

    writeUntilCheckpoint();
    observer.awaitHealth(503, alarm);
    assertThat(status().get(1).get("alarm").asText()).contains(alarm);
    conflicting.forEach(message -> assertThat(evidence)
        .content()
        .contains(Base64.getEncoder().encodeToString(message.encode())));
    Files.move(evidence, folder.resolve("evidence"));
    observer.awaitHealth(200, "ok");
  }

  /**
   * Returns a VIEW-CHANGE for {@code view} that is certified with counter value 1. Each call opens
   * a fresh copy of the replica's nonsecure counter, so two calls act as a cloned counter.
   */
  private static Message certifyWithCounterValueOne(ReplicaFolder replica, long view) {
    Bundle bundle = new Bundle(replica.id(), 1, List.of(new StreamMessage.ViewChange(view)));
    return new Message.CertifiedBundle(
        bundle, replica.openUsig(0).createUi(1, bundle.digest(replica.cluster())));
  }

  /**
   * Returns a receiver that sends the messages on each connection as soon as it opens, and ignores
   * whatever arrives.
   */
  private static Receiver sender(List<Message> messages) {
    return new Receiver() {
      @Override
      public void opened(Link link) {
        messages.forEach(message -> link.send(PeerMessage.ofProtocol(message)));
      }

      @Override
      public void received(Link link, byte[] message, MemoryPermit permit) {
        permit.release();
      }

      @Override
      public void closed(Link link) {}
    };
  }

  private void createCluster(ProtocolKind protocol) throws IOException {
    shell.useProtocol(protocol);
    basePort = Shell.freeBasePort();
    ClusterCreator.create(
        folder.resolve("c"),
        new ClusterPlan(
            protocol,
            1,
            0,
            FixedValueService.class.getName(),
            Optional.empty(),
            new UsigKeys(UsigBackend.NONSECURE, UsigForm.defaultFor(protocol)),
            Durability.SYNC,
            Collections.nCopies(shell.replicaIds().size(), "127.0.0.1"),
            basePort,
            true));
    setCheckpointSlots(CHECKPOINT_INTERVAL);
  }

  private void startReplica(int id, String value) {
    runningReplicas.add(
        TagmaReplica.start(folder.resolve("c/replica-" + id), new FixedValueService(value)));
  }

  /**
   * Submits as many commands as a checkpoint interval has slots, one after another, so that the
   * replicas take a checkpoint.
   */
  private void writeUntilCheckpoint() {
    try (TagmaClient client =
        TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(2))) {
      for (int i = 0; i < CHECKPOINT_INTERVAL; i++) {
        client.submit(Bytes.utf8("key")).join();
      }
    }
  }
}
