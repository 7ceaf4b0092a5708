package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumingThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchKey;
import java.nio.file.WatchService;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Tests that {@code tagma demo} and {@code tagma bench} work, and that they leave no process and no
 * temporary file behind.
 */
class DemoIT extends ShellTestBase {
  /** The temporary folder of the processes under test. */
  private Path scratch;

  private WatchService watcher;
  private WatchKey creations;

  @BeforeEach
  void redirectAndWatchTemporaryFiles() throws IOException {
    scratch = Files.createDirectory(folder.resolve("tmp"));
    shell.export("TAGMA_OPTS", "-XX:TieredStopAtLevel=1 -Djava.io.tmpdir=" + scratch);
    watcher = scratch.getFileSystem().newWatchService();
    creations = scratch.register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
  }

  /**
   * Asserts that the cluster's folder is the only temporary file that was ever created. A native
   * library that was extracted from its jar, however briefly, would stay behind if its process
   * ended at that moment. The distribution has unpacked libraries only for Linux on x86-64.
   */
  @AfterEach
  void assertOnlyTheClustersFolderWasCreated() throws IOException {
    List<String> names =
        creations.pollEvents().stream().map(event -> event.context().toString()).toList();
    watcher.close();

    assumingThat(
        OS.LINUX.isCurrentOs() && System.getProperty("os.arch").equals("amd64"),
        () -> assertThat(names).singleElement().asString().startsWith("tagma-"));
  }

  static List<Arguments> setups() {
    return allSetupsOr(Arguments.of(ProtocolKind.MINBFT, UsigBackend.DAEMON));
  }

  @ParameterizedTest
  @MethodSource("setups")
  void theDemoSurvivesTheLossOfThePrimaryAndLeavesNothing(
      ProtocolKind protocol, UsigBackend backend) {
    shell.requireToolsFor(backend);

    Shell.CommandResult demo =
        shell.tagma("demo", "--protocol", EnumNames.of(protocol), "--usig", EnumNames.of(backend));

    assertThat(demo.ok())
        .containsSubsequence(
            "-> hello",
            "kill -9",
            "-> still here",
            "-> 1600",
            "down: ",
            "primary     1",
            "Starting replica 0 again",
            "the same state root",
            "removed their folder");
    assertThat(demo.err()).isEmpty();
    assertThat(scratch).isEmptyDirectory();
  }

  @Test
  @Tag("long")
  void ctrlCLeavesNoProcessAndNoFile() throws Exception {
    // A background process ignores SIGINT, and its children inherit that. The build may be such a
    // process, so env restores the default handling for the demo.
    Process demo = shell
        .processBuilder("env", "--default-signal=INT", Shell.TAGMA.toString(), "demo")
        .start();
    List<ProcessHandle> replicas = awaitReplicas(demo);

    shell.run("sh", "-c", "kill -INT " + demo.pid()).ok();

    assertThat(demo.waitFor()).isEqualTo(130);
    assertThat(demo.getErrorStream()).isEmpty();
    assertThat(replicas).noneMatch(ProcessHandle::isAlive);
    assertThat(scratch).isEmptyDirectory();
  }

  @Test
  @Tag("long")
  void theReplicasEndEvenIfTheDemoIsKilled() throws Exception {
    Process demo = shell.processBuilder(Shell.TAGMA.toString(), "demo").start();
    List<ProcessHandle> replicas = awaitReplicas(demo);

    demo.destroyForcibly();

    // A dead orphan that nobody reaps still counts as alive, so this waits until each process has
    // no command any more.
    Shell.await(
        () -> replicas.stream().allMatch(replica -> replica.info().command().isEmpty()));
    assertThat(demo.waitFor()).isEqualTo(137);
  }

  @Test
  @Tag("long")
  void theBenchmarkReportsItsFiguresAsJson() throws IOException {
    String json = shell
        .tagma(
            "bench",
            "--protocol",
            "minbft",
            "--request",
            "100",
            "--reply",
            "200",
            "--clients",
            "2",
            "--window",
            "50",
            "--warmup",
            "2",
            "--seconds",
            "2",
            "--durability",
            "os",
            "--json")
        .ok();

    var figures = new ObjectMapper().readTree(json);
    assertThat(List.of("opsPerSecond", "p50Micros", "p99Micros", "primaryCpuMicrosPerOp"))
        .allMatch(name -> figures.get(name).asDouble() > 0);
    assertThat(scratch).isEmptyDirectory();
  }

  private static List<ProcessHandle> awaitReplicas(Process demo) throws InterruptedException {
    Supplier<List<ProcessHandle>> replicas = () -> demo.children()
        .filter(child -> child.info().commandLine().orElse("").contains(" replica "))
        .toList();
    Shell.await(() -> replicas.get().size() == 3);
    return replicas.get();
  }
}
