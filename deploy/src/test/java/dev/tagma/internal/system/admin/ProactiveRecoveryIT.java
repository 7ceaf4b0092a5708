package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.store.rocks.RocksStore;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.LinearizabilityChecker;
import dev.tagma.internal.system.fixture.RedisIncrementLoad;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Tests proactive recovery on real replicas, including replicas whose state, log or keys are
 * damaged or lost.
 */
@Tag("long")
class ProactiveRecoveryIT extends ShellTestBase {
  private static final int KEYS = 500;

  static List<Arguments> setups() {
    List<Arguments> all = List.of(
        Arguments.of(ProtocolKind.PBFT, UsigBackend.TPM2),
        Arguments.of(ProtocolKind.MINBFT, UsigBackend.DAEMON),
        Arguments.of(ProtocolKind.ZYZZYVA, UsigBackend.DAEMON),
        Arguments.of(ProtocolKind.ZYZZYVA5, UsigBackend.NONSECURE),
        Arguments.of(ProtocolKind.MINZYZZYVA, UsigBackend.NONSECURE));
    return nightlyOr(all, all.subList(1, 2));
  }

  @ParameterizedTest
  @MethodSource("setups")
  void everyReplicaIsCorruptedAndRecoveredUnderLoadWithNoWrongReply(
      ProtocolKind protocol, UsigBackend backend) throws Exception {
    shell.useProtocol(protocol, backend);
    startAndFillCluster();
    // This copy of the client's folder stays in epoch 0 until the end, and must then catch up.
    Folders.copy(folder.resolve("c/client"), folder.resolve("old"));
    try (GatewayProcess gateway = GatewayProcess.redis(shell, "c/client");
        RedisIncrementLoad load = new RedisIncrementLoad(gateway)) {
      for (int id : shell.replicaIds()) {
        load.awaitProgress();
        shell.kill(id);
        String oldKey = Files.readString(folder.resolve("c/replica-" + id + "/keys/signing.key"));
        corruptState(id);

        assertThat(shell.admin("recover", Integer.toString(id)).ok())
            .contains("replica " + id + " has recovered", "epoch " + (id + 1), "damaged");
        assertThat(folder.resolve("c/replica-" + id + "/keys/signing.key"))
            .content()
            .isNotEqualTo(oldKey);
        assertThat(folder.resolve("c/replica-" + id + "/next")).isEmptyDirectory();
        assertValuesAreRight();
      }
      LinearizabilityChecker checker = load.finish();
      assertThat(checker.violation()).isEmpty();
      assertThat(increment("old")).isEqualTo(checker.incrementCount() + 1);
    }
    assertThat(EpochFolder.read(folder.resolve("old")).number())
        .isEqualTo(shell.replicaIds().size());
    awaitAgreement();
  }

  @Test
  void aReplicaThatLostItsLogRecoversWithItsExistingCounter() throws Exception {
    shell.useProtocol(ProtocolKind.MINBFT, UsigBackend.DAEMON);
    startAndFillCluster();
    shell.kill(0);
    Folders.delete(folder.resolve("c/replica-0/data/log"));

    assertThat(shell.admin("recover", "0").ok()).contains("its log could not be used");

    shell.kill(1);
    assertValuesAreRight();
  }

  @Test
  void aReplicaWithLostOrDamagedKeysRejoinsThroughItsTrustedCounter() throws Exception {
    shell.useProtocol(ProtocolKind.MINBFT, UsigBackend.DAEMON);
    startAndFillCluster();

    shell.kill(0);
    Folders.delete(folder.resolve("c/replica-0/keys"));
    assertThat(shell.admin("recover", "0").ok()).contains("epoch 1", "keys that it does not have");
    shell.kill(1);
    Files.writeString(folder.resolve("c/replica-1/keys/signing.key"), "damaged");
    assertThat(shell.admin("recover", "1").ok()).contains("epoch 2", "keys that it does not have");

    shell.kill(2);
    assertValuesAreRight();
  }

  @Test
  void replicasRecoverWithoutExitingWhenARemoteAdminAsks() throws Exception {
    shell.useProtocol(ProtocolKind.PBFT);
    startAndFillCluster();
    Folders.copy(folder.resolve("c/admin"), folder.resolve("far"));
    long pid = shell.replicaProcess(0).pid();

    assertThat(shell.tagma("admin", "-c", "far", "recover").ok().lines())
        .hasSize(4)
        .allMatch(line -> line.endsWith("found nothing wrong."));

    assertThat(shell.replicaProcess(0).pid()).isEqualTo(pid);
    // Any one backup may lack this line, because a backup that receives the other backups'
    // complaints first need not complain itself.
    assertThat(replicaOutput(1) + replicaOutput(2) + replicaOutput(3))
        .containsPattern("complaining of replica 0.*it is about to recover");
    assertThat(shell.tagma("admin", "-c", "c/client", "recover").status()).isEqualTo(2);
    assertThat(shell.admin("recover", "4").status()).isEqualTo(2);
    assertValuesAreRight();
  }

  /**
   * Starts the cluster {@code c}, writes the test's keys, and waits until every replica has stored
   * a checkpoint.
   */
  private void startAndFillCluster() throws IOException {
    shell.init("c");
    replaceInFile("c/client/client.yaml", "# timeout-seconds: 15", "timeout-seconds: 120");
    shell.tagma("up", "c").ok();
    try (KvClient kv = connectKv("c/client")) {
      IntStream.range(0, KEYS)
          .mapToObj(i -> kv.put(key(i), key(-i)))
          .toList()
          .forEach(CompletableFuture::join);
    }
    try (AdminClient admin = new AdminClient(ClientFolder.read(folder.resolve("c/admin")))) {
      assertThat(admin.order(new AdminCommand.Checkpoint())).isInstanceOf(CallOutcome.Done.class);
    }
    while (status().stream().anyMatch(replica -> replica.get("checkpoint").asLong() == 0)) {
      Thread.onSpinWait();
    }
  }

  /**
   * Flips a bit in every fiftieth value in a stopped replica's state. It writes through RocksDB, so
   * RocksDB's own checksums stay valid.
   */
  private void corruptState(int id) {
    try (RocksStore store = new RocksStore(folder.resolve("c/replica-" + id + "/data/state"));
        OrderedStore.Reader reader = store.reader()) {
      Writes corrupted = new Writes();
      Bytes prefix = Keyspace.SERVICE.key(Bytes.EMPTY);
      Map.Entry<Bytes, Bytes> entry = reader.first(prefix, Keyspace.prefixEnd(prefix));
      for (int i = 0; entry != null; i++) {
        if (i % 50 == 0 && !entry.getValue().isEmpty()) {
          byte[] value = entry.getValue().toByteArray();
          value[value.length - 1] ^= 1;
          corrupted.put(entry.getKey(), Bytes.of(value));
        }
        entry = reader.first(Keyspace.successor(entry.getKey()), Keyspace.prefixEnd(prefix));
      }
      store.write(List.of(corrupted));
    }
  }

  private void assertValuesAreRight() {
    try (KvClient kv = connectKv("c/client")) {
      List<CompletableFuture<Optional<Bytes>>> values =
          IntStream.range(0, KEYS).mapToObj(i -> kv.get(key(i))).toList();
      IntStream.range(0, KEYS).forEach(i -> assertThat(values.get(i).join()).contains(key(-i)));
    }
  }

  private static Bytes key(int number) {
    return Bytes.utf8("key " + number);
  }
}
