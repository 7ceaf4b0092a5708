package dev.tagma.internal.cli;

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
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Header;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.net.LoopLease;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.ReplicaFolder;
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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Replicas in this JVM, on real sockets and disks, whose health checks must show what is wrong. */
class HealthIT extends ShellTestBase {
  private static final int INTERVAL = 4;

  private final Deque<TagmaReplica> running = new ArrayDeque<>();
  private int port;

  /** Writes its own value, whatever the command. */
  private record Writer(String value) implements Service {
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
    while (!running.isEmpty()) {
      running.remove().close();
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT"})
  void statesThatAllDifferFailEveryReplica(ProtocolKind protocol) throws Exception {
    create(protocol);
    shell.ids().forEach(id -> start(id, "of replica " + id));

    writeOneInterval();

    for (int id : shell.ids()) {
      new MetricsPort(port, id).awaitHealth(503, "its state at slot " + INTERVAL + " differs from");
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT"})
  void oneStateThatDiffersFailsOnlyItsReplica(ProtocolKind protocol) throws Exception {
    create(protocol);
    shell.ids().forEach(id -> start(id, id == 1 ? "odd" : "usual"));

    writeOneInterval();

    new MetricsPort(port, 1)
        .awaitHealth(503, "slot " + INTERVAL + " was not the stable checkpoint's");
    MetricsPort correct = new MetricsPort(port, 0);
    Shell.await(() -> correct.sum("tagma_checkpoint_slot") == INTERVAL);
    assertThat(correct.get("/health").body()).isEqualTo("ok\n");
  }

  @Test
  void aClonedCounterFailsTheReplicaThatSawItUntilTheEvidenceIsMovedAway() throws Exception {
    create(ProtocolKind.MINBFT);
    start(0, "usual");
    start(1, "usual");
    MetricsPort observer = new MetricsPort(port, 1);
    Path evidence = folder.resolve("c/replica-1/data/alarm");
    String alarm = "replica 2 has certified two messages as number 1 in epoch 0";
    ReplicaFolder cloned = ReplicaFolder.read(folder.resolve("c/replica-2"));
    List<Message> both = List.of(certifyAsFirst(cloned, 1), certifyAsFirst(cloned, 2));

    try (Transport transport = new Transport(
        cloned.epochs(),
        cloned.id(),
        new KeyFolder(cloned.path()).tls(),
        LoopLease.own(1),
        later -> {})) {
      transport.dial(sender(both));
      observer.awaitHealth(503, alarm);
    }
    stopAll();
    start(0, "usual");
    start(1, "usual");

    writeOneInterval();
    observer.awaitHealth(503, alarm);
    assertThat(status().get(1).get("alarm").asText()).contains(alarm);
    both.forEach(message -> assertThat(evidence)
        .content()
        .contains(Base64.getEncoder().encodeToString(message.encode())));
    Files.move(evidence, folder.resolve("evidence"));
    observer.awaitHealth(200, "ok");
  }

  /** Each call uses its own copy of the replica's counter. */
  private static Message certifyAsFirst(ReplicaFolder replica, long view) {
    Bundle bundle = new Bundle(replica.id(), 1, List.of(new Header.ViewChange(view)));
    return new Message.Certified(
        bundle, replica.openUsig(0).createUi(1, bundle.digest(replica.cluster())));
  }

  private static Receiver sender(List<Message> messages) {
    return new Receiver() {
      @Override
      public void opened(Link link) {
        messages.forEach(message -> link.send(PeerMessage.ofProtocol(message)));
      }

      @Override
      public void received(Link link, byte[] message, Runnable done) {
        done.run();
      }

      @Override
      public void closed(Link link) {}
    };
  }

  private void create(ProtocolKind protocol) throws IOException {
    shell.use(protocol);
    port = Shell.freePorts();
    ClusterCreator.create(
        folder.resolve("c"),
        new ClusterPlan(
            protocol,
            1,
            0,
            Writer.class.getName(),
            Optional.empty(),
            new UsigKeys(UsigBackend.NONSECURE, UsigForm.usual(protocol)),
            Durability.SYNC,
            Collections.nCopies(shell.ids().size(), "127.0.0.1"),
            port,
            true));
    setCheckpointSlots(INTERVAL);
  }

  private void start(int id, String value) {
    running.add(TagmaReplica.start(folder.resolve("c/replica-" + id), new Writer(value)));
  }

  private void writeOneInterval() {
    try (TagmaClient client =
        TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(2))) {
      for (int i = 0; i < INTERVAL; i++) {
        client.submit(Bytes.utf8("key")).join();
      }
    }
  }
}
