package dev.tagma.internal.system.fault;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.MetricsClient;
import dev.tagma.internal.system.fixture.RespClient;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests replicas and gateways that run under a low limit on open files. */
@Tag("long")
class OpenFileLimitIT extends ShellTestBase {
  private static final int MAX_OPEN_FILES = 384;

  /**
   * How many connections one greedy client opens. That is more than a replica accepts under
   * {@link #MAX_OPEN_FILES}.
   */
  private static final int GREEDY_CONNECTIONS = 100;

  private final List<AutoCloseable> opened = new ArrayList<>();

  @BeforeEach
  void requirePrlimit() {
    shell.requireTool("prlimit", "util-linux");
  }

  @AfterEach
  void closeAll() throws Exception {
    for (AutoCloseable each : opened) {
      each.close();
    }
  }

  @Test
  void unauthenticatedPeersAndAGreedyClientNeitherStarveTheLogOfDescriptorsNorLockAnyoneOut()
      throws Exception {
    int port = shell.init("c");
    shell.run(tagmaWithFileLimit(MAX_OPEN_FILES, "up", "c")).ok();

    for (int i = 0; i < GREEDY_CONNECTIONS; i++) {
      opened.add(TagmaClient.connect(folder.resolve("c/client")));
    }
    for (int id : shell.replicaIds()) {
      Shell.await(() ->
          replicaOutput(id).contains("closed a connection of client 'client', which has the most"));
      openIdleConnections(port + id);
      openIdleConnections(new MetricsClient(port, id).port());
    }
    // Replica 2 must be able to reconnect after a restart, because once replica 1 is killed the
    // writes have no quorum without it.
    shell.kill(2);
    shell.run(tagmaWithFileLimit(MAX_OPEN_FILES, "up", "c")).ok();
    shell.kill(1);

    try (KvClient admin = connectKv("c/admin")) {
      // Writes more than one log segment, so that each replica must open a new file.
      for (int mib = 0; mib <= Log.SEGMENT_BYTES >> 20; mib++) {
        admin.put(Bytes.utf8("key " + mib), Bytes.of(new byte[1 << 20])).join();
      }
    }
    assertThat(List.of(0, 2))
        .allMatch(shell::isRunning)
        .noneMatch(id -> replicaOutput(id).contains("Too many open files"));
  }

  @Test
  void aGatewayTurnsAwayTheClientsThatItHasNoDescriptorsFor() throws Exception {
    shell.init("c");
    Process process = shell
        .processBuilder(tagmaWithFileLimit(
            MAX_OPEN_FILES,
            "gateway",
            "redis",
            "-c",
            "c/client",
            "--port",
            "0",
            ParentProcessWatcher.OPTION))
        .start();
    try (GatewayProcess gateway = GatewayProcess.awaitListening(process, "Redis");
        RespClient first = gateway.connect()) {
      openIdleConnections(gateway.port());

      try (Socket last = new Socket(InetAddress.getLoopbackAddress(), gateway.port())) {
        assertThat(last.getInputStream()).hasContent("-ERR max number of clients reached");
      }
      assertThat(first.call("PING")).isEqualTo("+PONG");
    }
  }

  @Test
  void aLimitThatIsTooLowIsRefusedAtTheStart() {
    shell.init("c");

    shell
        .run(tagmaWithFileLimit(200, "replica", "c/replica-0"))
        .assertFailed(1, "may open only 200 files", "Raise the limit to 1024");
  }

  /** Opens as many idle connections to a port as the process under test may have open files. */
  private void openIdleConnections(int port) throws IOException {
    for (int i = 0; i < MAX_OPEN_FILES; i++) {
      opened.add(new Socket(InetAddress.getLoopbackAddress(), port));
    }
  }

  /** Returns the command line that runs {@code tagma} under a limit on open files. */
  private static String[] tagmaWithFileLimit(int files, String... arguments) {
    return Stream.concat(
            Stream.of("prlimit", "--nofile=" + files + ":" + files, Shell.TAGMA.toString()),
            Stream.of(arguments))
        .toArray(String[]::new);
  }
}
