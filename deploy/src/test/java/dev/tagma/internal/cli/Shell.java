package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.testing.Prerequisite;
import dev.tagma.internal.util.FreePorts;
import dev.tagma.internal.yaml.Spelling;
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
 * Runs the built distribution in a folder, as a user does, and stops the clusters that it started.
 */
final class Shell implements AutoCloseable {
  static final Path CHECKOUT = Path.of("..").toAbsolutePath().normalize();
  static final Path TAGMA = CHECKOUT.resolve("deploy/target/tagma/bin/tagma");

  /** Each JVM of the tests has its own range, since a killed replica's port seems free. */
  private static final int FIRST_PORT =
      8_000 + FreePorts.RANGE * Integer.getInteger("tagma.fork", 1);

  /** How a command ended. */
  record Ran(int status, String out, String err) {
    /** Returns the output of a command that must have succeeded. */
    String ok() {
      assertThat(status).as(err).isZero();
      return out;
    }

    void failed(int expectedStatus, String... words) {
      assertThat(status).as(err).isEqualTo(expectedStatus);
      assertThat(err).contains(words).doesNotContain("\tat ");
      assertThat(out).isEmpty();
    }
  }

  private final Path folder;
  private final Map<String, String> environment = new HashMap<>();
  private final List<String> clusters = new ArrayList<>();
  private ProtocolKind protocol = ProtocolKind.MINBFT;
  private List<String> usig = List.of();

  Shell(Path folder) {
    this.folder = folder;
    Path jdk = Path.of(System.getProperty("java.home"));
    environment.put("JAVA_HOME", jdk.toString());
    environment.put("PATH", jdk.resolve("bin") + ":" + System.getenv("PATH"));
    // These processes are too short-lived to repay the optimising compiler.
    environment.put("TAGMA_OPTS", "-XX:TieredStopAtLevel=1");
  }

  /** Sets the protocol of the clusters that it makes, which have f=1. */
  void use(ProtocolKind kind) {
    protocol = kind;
  }

  /** Sets their counters too. */
  void use(ProtocolKind kind, UsigBackend backend) {
    use(kind);
    requireFor(backend);
    usig = List.of("--usig", Spelling.of(backend));
  }

  /** Returns the ids of their replicas. */
  List<Integer> ids() {
    return IntStream.range(0, protocol.replicas(1)).boxed().toList();
  }

  void export(String name, String value) {
    environment.put(name, value);
  }

  /** Has a cluster stopped when the shell closes. */
  void watch(String cluster) {
    clusters.add(cluster);
  }

  /** Returns a base port for any cluster with f=1. */
  static int freePorts() {
    return FreePorts.find(6, FIRST_PORT);
  }

  /**
   * Makes a cluster on free ports, by default with nonsecure counters, and returns the first port.
   */
  int init(String cluster, String... options) {
    int port = freePorts();
    watch(cluster);
    // Three more processes for each cluster would make the tests slow.
    List<String> counters = usig.isEmpty()
            && Stream.of("--usig", "--enrolments", "--members")
                .noneMatch(List.of(options)::contains)
        ? List.of("--usig", "nonsecure")
        : usig;
    tagma(Stream.concat(
                Stream.of(
                    "init", cluster, "--protocol", Spelling.of(protocol), "--base-port", "" + port),
                Stream.concat(counters.stream(), Stream.of(options)))
            .toArray(String[]::new))
        .ok();
    return port;
  }

  Ran tagma(String... arguments) {
    return run(
        Stream.concat(Stream.of(TAGMA.toString()), Stream.of(arguments)).toArray(String[]::new));
  }

  Ran kv(String... arguments) {
    return tagma(Stream.concat(Stream.of("kv", "-c", "c/client"), Stream.of(arguments))
        .toArray(String[]::new));
  }

  Ran admin(String... arguments) {
    return tagma(Stream.concat(Stream.of("admin", "-c", "c/admin"), Stream.of(arguments))
        .toArray(String[]::new));
  }

  Ran run(String... command) {
    try {
      Path out = Files.createTempFile(folder, "out", "");
      Path err = Files.createTempFile(folder, "err", "");
      Process process = builder(command)
          .redirectOutput(out.toFile())
          .redirectError(err.toFile())
          .start();
      try {
        return new Ran(
            process.waitFor(), new String(Files.readAllBytes(out), UTF_8), Files.readString(err));
      } finally {
        process.destroyForcibly();
      }
    } catch (IOException | InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  ProcessBuilder builder(String... command) {
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().putAll(environment);
    return builder;
  }

  /** Returns the process of a replica of the cluster {@code c}. */
  ProcessHandle replica(int id) {
    return running(id).orElseThrow();
  }

  boolean isRunning(int replica) {
    return running(replica).isPresent();
  }

  /** Returns the process of a replica's counter in the cluster {@code c}. */
  ProcessHandle counter(int id) {
    return handle(LocalProcess.counter(folder.resolve("c/usig-" + id))).orElseThrow();
  }

  void signal(int replica, String signal) {
    run("sh", "-c", "kill -" + signal + " " + replica(replica).pid()).ok();
  }

  /** Kills a replica of the cluster {@code c}, if it is running. */
  void kill(int replica) {
    kill(LocalProcess.replica(folder.resolve("c/replica-" + replica)));
  }

  static void kill(LocalProcess process) {
    handle(process).ifPresent(ProcessHandle::destroyForcibly);
    try {
      while (process.isRunning()) {
        Thread.onSpinWait();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Ends them all, also one that is stopped and would not answer {@code down}. */
  void killReplicas() {
    ids().forEach(this::kill);
  }

  private Optional<ProcessHandle> running(int id) {
    return handle(LocalProcess.replica(folder.resolve("c/replica-" + id)));
  }

  static Optional<ProcessHandle> handle(LocalProcess process) {
    try {
      return process.handle();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Skips the test if the machine lacks a tool, or with CI=true fails it. */
  void require(String tool, String debianPackage) {
    Prerequisite.assume(
        run("sh", "-c", "command -v " + tool).status() == 0,
        "this test needs '" + tool + "'; install the package " + debianPackage);
  }

  void requireFor(UsigBackend backend) {
    if (backend.isTpm()) {
      require("swtpm", "swtpm");
      require("swtpm_setup", "swtpm-tools");
    }
  }

  /** Returns the command that runs a class of the tests. */
  static String[] java(Class<?> main, String... arguments) {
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

  static void await(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      TimeUnit.MILLISECONDS.sleep(10);
    }
  }

  @Override
  public void close() {
    Thread.interrupted();
    clusters.forEach(cluster -> tagma("down", cluster));
  }
}
