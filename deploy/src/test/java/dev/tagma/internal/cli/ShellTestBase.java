package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.bench.Load;
import dev.tagma.internal.bench.NullCalls;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.provider.Arguments;

/** A test that runs commands in a folder of its own. */
abstract class ShellTestBase {
  /** How often a chaos test repeats its faults. More than once means a long run. */
  static final int ROUNDS = Integer.getInteger("tagma.chaos", 1);

  @TempDir
  Path folder;

  Shell shell;

  @BeforeEach
  void openShell() {
    shell = new Shell(folder);
  }

  @AfterEach
  void closeShell() {
    shell.close();
  }

  /** Returns the protocols for a slow test: all in a long run, and otherwise these. */
  static List<ProtocolKind> allOr(ProtocolKind... quick) {
    return List.of(ROUNDS > 1 ? ProtocolKind.values() : quick);
  }

  /**
   * Returns the protocols and counters for a slow test. A long run has each protocol, and each real
   * counter under each protocol that needs one. {@code -Dcounters} has the latter only.
   */
  static List<Arguments> allSetupsOr(Arguments... quick) {
    if (ROUNDS == 1 && !Boolean.getBoolean("tagma.counters")) {
      return List.of(quick);
    }
    List<Arguments> all = new ArrayList<>();
    for (ProtocolKind protocol : ProtocolKind.values()) {
      if (ROUNDS > 1) {
        all.add(Arguments.of(protocol, UsigBackend.NONSECURE));
      }
      if (protocol.needsUsig()) {
        Stream.of(UsigBackend.DAEMON, UsigBackend.TPM12, UsigBackend.TPM2)
            .forEach(backend -> all.add(Arguments.of(protocol, backend)));
      }
    }
    return all;
  }

  /** Changes the checkpoint interval of the cluster {@code c}, before it first starts. */
  void setCheckpointSlots(int slots) throws IOException {
    for (String member : Stream.concat(
            Stream.of("", "client/"), shell.ids().stream().map(id -> "replica-" + id + "/"))
        .toList()) {
      edit("c/" + member + "cluster.yaml", "checkpoint-slots: 512", "checkpoint-slots: " + slots);
    }
  }

  /**
   * Makes the counter {@code host-I} as on its own host, and keeps what it prints in
   * {@code I.yaml}.
   */
  void enrol(int id, String... options) throws IOException {
    String[] arguments =
        Stream.concat(Stream.of("enrol", "host-" + id), Stream.of(options)).toArray(String[]::new);
    Files.writeString(folder.resolve(id + ".yaml"), shell.tagma(arguments).ok());
  }

  /** Moves the enrolled counters to where {@code up} finds those of the cluster {@code c}. */
  void adoptCounters() throws IOException {
    for (int id : shell.ids()) {
      Files.move(folder.resolve("host-" + id), folder.resolve("c/usig-" + id));
    }
  }

  /** Connects with a client's folder, and a timeout that a busy machine does not reach. */
  KvClient patient(String client) {
    return new KvClient(TagmaClient.connect(folder.resolve(client), Duration.ofMinutes(2)));
  }

  /** Adds 1 to the key {@code n} with a client's folder, and returns the sum. */
  long increment(String client) {
    try (KvClient kv = patient(client)) {
      return kv.increment(Bytes.utf8("n"), 1).join();
    }
  }

  /** Runs {@code keygen} in a folder, and returns the file that holds what it printed. */
  String keygen(String member, String... options) throws IOException {
    String card = member.replace('/', '-') + ".card";
    Files.writeString(
        folder.resolve(card),
        shell
            .tagma(Stream.concat(Stream.of("keygen", member), Stream.of(options))
                .toArray(String[]::new))
            .ok());
    return card;
  }

  /** Raises the execution version of the cluster {@code c}, which an earlier release has made. */
  void upgrade() {
    assertThat(shell.admin("upgrade").ok())
        .contains("now runs execution version " + ExecutionRules.LATEST_VERSION);
  }

  String log(int replica) {
    try {
      return Files.readString(folder.resolve("c/replica-" + replica + "/replica.log"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  List<JsonNode> status() {
    return replicasIn(shell.tagma("status", "-c", "c/client", "--json").ok());
  }

  static List<JsonNode> replicasIn(String json) {
    try {
      List<JsonNode> replicas = new ArrayList<>();
      new ObjectMapper().readTree(json).get("replicas").forEach(replicas::add);
      return replicas;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Waits until all replicas are up and show the same, and returns what one shows. */
  JsonNode awaitAgreement() {
    while (true) {
      List<JsonNode> replicas = status();
      if (replicas.get(0).get("up").asBoolean()
          && Stream.of("view", "history", "stateRoot", "fetching")
              .allMatch(field -> replicas.stream()
                      .map(replica -> replica.get(field))
                      .distinct()
                      .count()
                  == 1)) {
        return replicas.get(0);
      }
    }
  }

  /** Returns the operations a second of a new client of a cluster with the null service. */
  double measure(String cluster, int window, Duration duration) throws Exception {
    try (Load load = new Load(NullCalls.EMPTY, List.of(folder.resolve(cluster + "/client")))) {
      load.closedLoop(window, Duration.ofSeconds(1));
      return load.closedLoop(window, duration).opsPerSecond();
    }
  }

  /** Takes the right to write from all but the admins of a cluster that has not started yet. */
  static void makeClientsReadOnly(Path cluster) throws IOException {
    try (Stream<Path> files = Files.walk(cluster)) {
      for (Path file : files.filter(path -> path.endsWith("cluster.yaml")).toList()) {
        Files.writeString(
            file, Files.readString(file).replace("role: read-write", "role: read-only"));
      }
    }
  }

  void edit(String file, String from, String to) throws IOException {
    String text = Files.readString(folder.resolve(file));
    assertThat(text).contains(from);
    Files.writeString(folder.resolve(file), text.replace(from, to));
  }
}
