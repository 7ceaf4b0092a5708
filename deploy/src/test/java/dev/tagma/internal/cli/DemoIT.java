package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumingThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.yaml.Spelling;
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

class DemoIT extends ShellTestBase {
  private Path scratch;
  private WatchService watcher;
  private WatchKey created;

  @BeforeEach
  void keepTemporaryFilesHere() throws IOException {
    scratch = Files.createDirectory(folder.resolve("tmp"));
    shell.export("TAGMA_OPTS", "-XX:TieredStopAtLevel=1 -Djava.io.tmpdir=" + scratch);
    watcher = scratch.getFileSystem().newWatchService();
    created = scratch.register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
  }

  /** An unpacked library would stay behind if its process ended at that moment. */
  @AfterEach
  void onlyTheClustersFolderWasEverMade() throws IOException {
    List<String> names =
        created.pollEvents().stream().map(event -> event.context().toString()).toList();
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
    shell.requireFor(backend);

    Shell.Ran demo =
        shell.tagma("demo", "--protocol", Spelling.of(protocol), "--usig", Spelling.of(backend));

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
  void ctrlCLeavesNoProcessAndNoFile() throws Exception {
    // A process started in the background ignores SIGINT, and so would all that it starts.
    Process demo = shell
        .builder("env", "--default-signal=INT", Shell.TAGMA.toString(), "demo")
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
    Process demo = shell.builder(Shell.TAGMA.toString(), "demo").start();
    List<ProcessHandle> replicas = awaitReplicas(demo);

    demo.destroyForcibly();

    // An orphan that nobody reaps still counts as alive, but has no command any more.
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
