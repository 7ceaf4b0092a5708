package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.bench.LoadGenerator;
import dev.tagma.internal.bench.NullWorkload;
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

/**
 * The base class of tests that run real processes. Each test gets a temporary folder and a
 * {@link Shell} in it. By convention, the cluster under test is in the subfolder {@code c}.
 */
abstract class ShellTestBase {
  /**
   * How many times a chaos test repeats its faults, as set by {@code -Dchaos}. A value above 1
   * marks a long run, in which slow tests also cover every protocol.
   */
  static final int CHAOS_ROUNDS = Integer.getInteger("tagma.chaos", 1);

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

  /**
   * Returns the protocols on which a slow test runs: all protocols in a long run, and otherwise
   * only {@code quick}.
   */
  static List<ProtocolKind> allProtocolsOr(ProtocolKind... quick) {
    return List.of(CHAOS_ROUNDS > 1 ? ProtocolKind.values() : quick);
  }

  /**
   * Returns the pairs of protocol and counter back end on which a slow test runs. By default these
   * are only {@code quick}.
   *
   * <p>With {@code -Dcounters}, they pair each protocol that needs a USIG with the daemon and with
   * both kinds of TPM. A long run has those pairs, and also every protocol with nonsecure counters.
   */
  static List<Arguments> allSetupsOr(Arguments... quick) {
    if (CHAOS_ROUNDS == 1 && !Boolean.getBoolean("tagma.counters")) {
      return List.of(quick);
    }
    List<Arguments> all = new ArrayList<>();
    for (ProtocolKind protocol : ProtocolKind.values()) {
      if (CHAOS_ROUNDS > 1) {
        all.add(Arguments.of(protocol, UsigBackend.NONSECURE));
      }
      if (protocol.needsUsig()) {
        Stream.of(UsigBackend.DAEMON, UsigBackend.TPM12, UsigBackend.TPM2)
            .forEach(backend -> all.add(Arguments.of(protocol, backend)));
      }
    }
    return all;
  }

  /**
   * Changes the checkpoint interval of the cluster {@code c}. The cluster must not have been
   * started yet.
   */
  void setCheckpointSlots(int slots) throws IOException {
    for (String member : Stream.concat(
            Stream.of("", "client/"), shell.replicaIds().stream().map(id -> "replica-" + id + "/"))
        .toList()) {
      replaceInFile(
          "c/" + member + "cluster.yaml", "checkpoint-slots: 512", "checkpoint-slots: " + slots);
    }
  }

  /**
   * Enrols a trusted counter in the folder {@code host-ID}, as on a separate host, and saves the
   * public enrolment file as {@code ID.yaml}.
   */
  void enrol(int id, String... options) throws IOException {
    String[] arguments =
        Stream.concat(Stream.of("enrol", "host-" + id), Stream.of(options)).toArray(String[]::new);
    Files.writeString(folder.resolve(id + ".yaml"), shell.tagma(arguments).ok());
  }

  /**
   * Moves the counters that {@link #enrol} has made into the cluster {@code c}, where {@code tagma
   * up} finds and starts them.
   */
  void adoptCounters() throws IOException {
    for (int id : shell.replicaIds()) {
      Files.move(folder.resolve("host-" + id), folder.resolve("c/usig-" + id));
    }
  }

  /**
   * Connects a key-value client from a client's folder. Its timeout of two minutes is long enough
   * even on a busy machine.
   */
  KvClient connectKv(String clientFolder) {
    return new KvClient(TagmaClient.connect(folder.resolve(clientFolder), Duration.ofMinutes(2)));
  }

  /** Adds 1 to the key {@code n} as the client in the given folder, and returns the new value. */
  long increment(String clientFolder) {
    try (KvClient kv = connectKv(clientFolder)) {
      return kv.increment(Bytes.utf8("n"), 1).join();
    }
  }

  /**
   * Runs {@code tagma keygen} on the folder of a replica or client, saves the public-key file that
   * it prints, and returns that file's name.
   */
  String keygen(String member, String... options) throws IOException {
    String publicKeyFile = member.replace('/', '-') + ".public.yaml";
    Files.writeString(
        folder.resolve(publicKeyFile),
        shell
            .tagma(Stream.concat(Stream.of("keygen", member), Stream.of(options))
                .toArray(String[]::new))
            .ok());
    return publicKeyFile;
  }

  /**
   * Raises the execution version of the cluster {@code c} to the latest version. An earlier release
   * must have created the cluster.
   */
  void upgrade() {
    assertThat(shell.admin("upgrade").ok())
        .contains("now runs execution version " + ExecutionRules.LATEST_VERSION);
  }

  /**
   * Returns what a replica of the cluster {@code c} has printed, which {@code tagma up} redirects
   * to {@code replica.log}.
   */
  String replicaOutput(int replica) {
    try {
      return Files.readString(folder.resolve("c/replica-" + replica + "/replica.log"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns each replica's entry in {@code tagma status --json} for the cluster {@code c}. */
  List<JsonNode> status() {
    return parseReplicaStatuses(
        shell.tagma("status", "-c", "c/client", "--json").ok());
  }

  static List<JsonNode> parseReplicaStatuses(String json) {
    try {
      List<JsonNode> replicas = new ArrayList<>();
      new ObjectMapper().readTree(json).get("replicas").forEach(replicas::add);
      return replicas;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Waits until all replicas are up and agree on the view, the history hash, the state root and
   * whether they are fetching state. Returns the status of replica 0.
   */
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

  /**
   * Returns the operations a second that a new client reaches, after one second of warm-up, with
   * {@code window} calls outstanding. The cluster must run the null service.
   */
  double measureThroughput(String cluster, int window, Duration duration) throws Exception {
    try (LoadGenerator load =
        new LoadGenerator(NullWorkload.EMPTY, List.of(folder.resolve(cluster + "/client")))) {
      load.closedLoop(window, Duration.ofSeconds(1));
      return load.closedLoop(window, duration).opsPerSecond();
    }
  }

  /** Makes every client except the admins read-only. The cluster must not have been started yet. */
  static void makeClientsReadOnly(Path cluster) throws IOException {
    try (Stream<Path> files = Files.walk(cluster)) {
      for (Path file : files.filter(path -> path.endsWith("cluster.yaml")).toList()) {
        Files.writeString(
            file, Files.readString(file).replace("role: read-write", "role: read-only"));
      }
    }
  }

  /**
   * Replaces all occurrences of a text in a file of the test's folder, and fails if there is none.
   */
  void replaceInFile(String file, String from, String to) throws IOException {
    String text = Files.readString(folder.resolve(file));
    assertThat(text).contains(from);
    Files.writeString(folder.resolve(file), text.replace(from, to));
  }
}
