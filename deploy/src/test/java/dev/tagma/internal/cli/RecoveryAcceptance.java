package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Folders;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Real replicas are corrupted and recovered. */
class RecoveryAcceptance extends ShellTestBase {
  private static final int KEYS = 500;

  @ParameterizedTest
  @CsvSource({
    "PBFT, TPM2",
    "ZYZZYVA, DAEMON",
    "ZYZZYVA5, NONSECURE",
    "MINBFT, DAEMON",
    "MINZYZZYVA, NONSECURE"
  })
  void eachReplicaInTurnIsCorruptedAndRecoveredUnderLoadWithNoWrongReply(
      ProtocolKind protocol, UsigBackend backend) throws Exception {
    shell.use(protocol, backend);
    start();
    Folders.copy(folder.resolve("c/client"), folder.resolve("old"));
    try (GatewayProcess gateway = GatewayProcess.redis(shell, "c/client");
        CounterLoad load = new CounterLoad(gateway)) {
      for (int id : shell.ids()) {
        load.awaitProgress();
        shell.kill(id);
        String oldKey = Files.readString(folder.resolve("c/replica-" + id + "/keys/signing.key"));
        corrupt(id);

        assertThat(shell.admin("recover", Integer.toString(id)).ok())
            .contains("replica " + id + " has recovered", "epoch " + (id + 1), "damaged");
        assertThat(folder.resolve("c/replica-" + id + "/keys/signing.key"))
            .content()
            .isNotEqualTo(oldKey);
        assertThat(folder.resolve("c/replica-" + id + "/next")).isEmptyDirectory();
        assertValuesAreRight();
      }
      CounterHistory history = load.finish();
      assertThat(history.violation()).isEmpty();
      assertThat(increment("old")).isEqualTo(history.increments() + 1);
    }
    assertThat(EpochFolder.read(folder.resolve("old")).number())
        .isEqualTo(shell.ids().size());
    awaitAgreement();
  }

  @Test
  void aReplicaWhoseLogIsGoneComesBackWithItsOwnCounter() throws Exception {
    shell.use(ProtocolKind.MINBFT, UsigBackend.DAEMON);
    start();
    shell.kill(0);
    Folders.delete(folder.resolve("c/replica-0/data/log"));

    assertThat(shell.admin("recover", "0").ok()).contains("its log could not be used");

    shell.kill(1);
    assertValuesAreRight();
  }

  @Test
  void aReplicaWhoseKeysAreGoneOrDamagedWinsItsSeatBackWithItsCounter() throws Exception {
    shell.use(ProtocolKind.MINBFT, UsigBackend.DAEMON);
    start();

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
  void anAdminElsewhereHasReplicasRecoverWithinTheirProcesses() throws Exception {
    shell.use(ProtocolKind.PBFT);
    start();
    Folders.copy(folder.resolve("c/admin"), folder.resolve("far"));
    long pid = shell.replica(0).pid();

    assertThat(shell.tagma("admin", "-c", "far", "recover").ok().lines())
        .hasSize(4)
        .allMatch(line -> line.endsWith("found nothing wrong."));

    assertThat(shell.replica(0).pid()).isEqualTo(pid);
    // A backup that has the others' complaints first has no need to add its own.
    assertThat(log(1) + log(2) + log(3))
        .containsPattern("complaining of replica 0.*it is about to recover");
    assertThat(shell.tagma("admin", "-c", "c/client", "recover").status()).isEqualTo(2);
    assertThat(shell.admin("recover", "4").status()).isEqualTo(2);
    assertValuesAreRight();
  }

  private void start() throws IOException {
    shell.init("c");
    edit("c/client/client.yaml", "# timeout-seconds: 15", "timeout-seconds: 120");
    shell.tagma("up", "c").ok();
    try (KvClient kv = patient("c/client")) {
      IntStream.range(0, KEYS)
          .mapToObj(i -> kv.put(key(i), key(-i)))
          .toList()
          .forEach(CompletableFuture::join);
    }
    try (Admin admin = new Admin(ClientFolder.read(folder.resolve("c/admin")))) {
      assertThat(admin.order(new Decree.Checkpoint())).isInstanceOf(Outcome.Done.class);
    }
    while (status().stream().anyMatch(replica -> replica.get("checkpoint").asLong() == 0)) {
      Thread.onSpinWait();
    }
  }

  /** Changes the last byte of each fiftieth value, under valid checksums. */
  private void corrupt(int id) {
    try (RocksStore store = new RocksStore(folder.resolve("c/replica-" + id + "/data/state"));
        Store.Reader reader = store.reader()) {
      Writes lies = new Writes();
      Bytes prefix = Keyspace.SERVICE.key(Bytes.EMPTY);
      Map.Entry<Bytes, Bytes> entry = reader.first(prefix, Keyspace.endOf(prefix));
      for (int i = 0; entry != null; i++) {
        if (i % 50 == 0 && !entry.getValue().isEmpty()) {
          byte[] value = entry.getValue().toByteArray();
          value[value.length - 1] ^= 1;
          lies.put(entry.getKey(), Bytes.of(value));
        }
        entry = reader.first(Keyspace.after(entry.getKey()), Keyspace.endOf(prefix));
      }
      store.write(List.of(lies));
    }
  }

  private void assertValuesAreRight() {
    try (KvClient kv = patient("c/client")) {
      List<CompletableFuture<Optional<Bytes>>> values =
          IntStream.range(0, KEYS).mapToObj(i -> kv.get(key(i))).toList();
      IntStream.range(0, KEYS).forEach(i -> assertThat(values.get(i).join()).contains(key(-i)));
    }
  }

  private static Bytes key(int number) {
    return Bytes.utf8("key " + number);
  }
}
