package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.testing.Prerequisite;
import dev.tagma.internal.util.FreePorts;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A test fixture that runs the built {@code tagma} command and other programs in one folder, as a
 * user would. When it is closed, it stops the clusters that it created.
 *
 * <p>Methods that name no cluster work on the cluster in the subfolder {@code c}.
 */
final class Shell implements AutoCloseable {
  /** The root of the source tree. */
  static final Path CHECKOUT = Path.of("..").toAbsolutePath().normalize();
  /** The launcher script of the built distribution. */
  static final Path TAGMA = CHECKOUT.resolve("deploy/target/tagma/bin/tagma");

  /**
   * The start of this JVM's range of ports. Each forked test JVM has its own range, because the
   * port of a killed replica looks free and another JVM could take it.
   */
  private static final int FIRST_PORT =
      8_000 + FreePorts.RANGE * Integer.getInteger("tagma.fork", 1);

  /** The exit status, standard output and standard error of a command that has ended. */
  record CommandResult(int status, String out, String err) {
    /** Asserts that the command succeeded, and returns its standard output. */
    String ok() {
      assertThat(status).as(err).isZero();
      return out;
    }

    /**
     * Asserts that the command exited with this status, printed all the texts and no stack trace to
     * standard error, and printed nothing to standard output.
     */
    void assertFailed(int expectedStatus, String... texts) {
      assertThat(status).as(err).isEqualTo(expectedStatus);
      assertThat(err).contains(texts).doesNotContain("\tat ");
      assertThat(out).isEmpty();
    }
  }

  private final Path folder;
  private final Map<String, String> environment = new HashMap<>();
  private final List<String> clustersToStop = new ArrayList<>();
  private ProtocolKind protocol = ProtocolKind.MINBFT;
  /**
   * The {@code --usig} option for new clusters, or an empty list if the test has chosen no counter
   * back end.
   */
  private List<String> usigOptions = List.of();

  Shell(Path folder) {
    this.folder = folder;
    Path jdk = Path.of(System.getProperty("java.home"));
    environment.put("JAVA_HOME", jdk.toString());
    environment.put("PATH", jdk.resolve("bin") + ":" + System.getenv("PATH"));
    // The tests' processes end before the optimising compiler would pay for itself.
    environment.put("TAGMA_OPTS", "-XX:TieredStopAtLevel=1");
  }

  /** Sets the protocol of the clusters that {@link #init} creates. Those clusters have f=1. */
  void useProtocol(ProtocolKind kind) {
    protocol = kind;
  }

  /**
   * Sets the protocol and the trusted counters' back end for the clusters that {@link #init}
   * creates. It skips the test if the machine lacks that back end's tools.
   */
  void useProtocol(ProtocolKind kind, UsigBackend backend) {
    useProtocol(kind);
    requireToolsFor(backend);
    usigOptions = List.of("--usig", EnumNames.of(backend));
  }

  /** Returns the replica ids of a cluster with the chosen protocol and f=1. */
  List<Integer> replicaIds() {
    return IntStream.range(0, protocol.replicas(1)).boxed().toList();
  }

  /** Sets an environment variable for all later commands. */
  void export(String name, String value) {
    environment.put(name, value);
  }

  /** Registers a cluster's folder, so that {@link #close} runs {@code tagma down} on it. */
  void stopOnClose(String cluster) {
    clustersToStop.add(cluster);
  }

  /** Returns the first of six consecutive free ports, which are enough for any cluster with f=1. */
  static int freeBasePort() {
    return FreePorts.find(6, FIRST_PORT);
  }

  /**
   * Runs {@code tagma init} with the chosen protocol and free ports, and returns the base port. The
   * counters are nonsecure, unless the options or {@link #useProtocol(ProtocolKind, UsigBackend)}
   * choose other counters.
   */
  int init(String cluster, String... options) {
    int port = freeBasePort();
    stopOnClose(cluster);
    // Counter daemons would add a process for each replica, which would make the tests slow.
    List<String> counters = usigOptions.isEmpty()
            && Stream.of("--usig", "--enrolments", "--members")
                .noneMatch(List.of(options)::contains)
        ? List.of("--usig", "nonsecure")
        : usigOptions;
    tagma(Stream.concat(
                Stream.of(
                    "init",
                    cluster,
                    "--protocol",
                    EnumNames.of(protocol),
                    "--base-port",
                    "" + port),
                Stream.concat(counters.stream(), Stream.of(options)))
            .toArray(String[]::new))
        .ok();
    return port;
  }

  CommandResult tagma(String... arguments) {
    return run(
        Stream.concat(Stream.of(TAGMA.toString()), Stream.of(arguments)).toArray(String[]::new));
  }

  /** Runs {@code tagma kv} as the client of the cluster {@code c}. */
  CommandResult kv(String... arguments) {
    return tagma(Stream.concat(Stream.of("kv", "-c", "c/client"), Stream.of(arguments))
        .toArray(String[]::new));
  }

  /** Runs {@code tagma admin} as the admin of the cluster {@code c}. */
  CommandResult admin(String... arguments) {
    return tagma(Stream.concat(Stream.of("admin", "-c", "c/admin"), Stream.of(arguments))
        .toArray(String[]::new));
  }

  /** Runs a command in the shell's folder, and waits until it ends. */
  CommandResult run(String... command) {
    try {
      Path out = Files.createTempFile(folder, "out", "");
      Path err = Files.createTempFile(folder, "err", "");
      Process process = processBuilder(command)
          .redirectOutput(out.toFile())
          .redirectError(err.toFile())
          .start();
      try {
        return new CommandResult(
            process.waitFor(), new String(Files.readAllBytes(out), UTF_8), Files.readString(err));
      } finally {
        process.destroyForcibly();
      }
    } catch (IOException | InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  /**
   * Returns a process builder with the shell's folder and environment, for a command that runs in
   * the background.
   */
  ProcessBuilder processBuilder(String... command) {
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().putAll(environment);
    return builder;
  }

  /** Returns the process of a replica of the cluster {@code c}. The replica must be running. */
  ProcessHandle replicaProcess(int id) {
    return findReplicaProcess(id).orElseThrow();
  }

  boolean isRunning(int replica) {
    return findReplicaProcess(replica).isPresent();
  }

  /**
   * Returns the process of a replica's trusted counter in the cluster {@code c}. The counter must
   * be running.
   */
  ProcessHandle counterProcess(int id) {
    return processHandle(LocalProcess.counter(folder.resolve("c/usig-" + id))).orElseThrow();
  }

  /** Sends a signal, such as {@code STOP}, to a replica of the cluster {@code c}. */
  void signal(int replica, String signal) {
    run("sh", "-c", "kill -" + signal + " " + replicaProcess(replica).pid()).ok();
  }

  /** Kills a replica of the cluster {@code c}, if it is running, and waits until it has ended. */
  void kill(int replica) {
    kill(LocalProcess.replica(folder.resolve("c/replica-" + replica)));
  }

  static void kill(LocalProcess process) {
    processHandle(process).ifPresent(ProcessHandle::destroyForcibly);
    try {
      while (process.isRunning()) {
        Thread.onSpinWait();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Kills all replicas of the cluster {@code c}. Unlike {@code tagma down}, this also ends a
   * replica that is paused by SIGSTOP.
   */
  void killReplicas() {
    replicaIds().forEach(this::kill);
  }

  private Optional<ProcessHandle> findReplicaProcess(int id) {
    return processHandle(LocalProcess.replica(folder.resolve("c/replica-" + id)));
  }

  static Optional<ProcessHandle> processHandle(LocalProcess process) {
    try {
      return process.handle();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Skips the test if the machine lacks a tool. With {@code CI=true} it fails the test instead. */
  void requireTool(String tool, String debianPackage) {
    Prerequisite.assume(
        run("sh", "-c", "command -v " + tool).status() == 0,
        "this test needs '" + tool + "'; install the package " + debianPackage);
  }

  /** Calls {@link #requireTool} for each tool that a counter back end needs in tests. */
  void requireToolsFor(UsigBackend backend) {
    if (backend.isTpm()) {
      requireTool("swtpm", "swtpm");
      requireTool("swtpm_setup", "swtpm-tools");
    }
  }

  /** Returns the command line that runs a main class in a new JVM, with the tests' class path. */
  static String[] javaCommand(Class<?> main, String... arguments) {
    return Stream.concat(
            Stream.of(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()),
            Stream.of(arguments))
        .toArray(String[]::new);
  }

  /** Polls until a condition holds. Only the test's timeout limits the wait. */
  static void await(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      TimeUnit.MILLISECONDS.sleep(10);
    }
  }

  @Override
  public void close() {
    // A test that has timed out leaves this thread interrupted, which would cut the commands below
    // short.
    Thread.interrupted();
    clustersToStop.forEach(cluster -> tagma("down", cluster));
  }
}
