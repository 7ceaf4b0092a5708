package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.log.Log;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Real processes that may open few files. */
class FileLimitIT extends ShellTestBase {
  private static final int LIMIT = 384;

  /** More than a replica with that limit has room for. */
  private static final int GREEDY_CLIENTS = 100;

  private final List<AutoCloseable> opened = new ArrayList<>();

  @BeforeEach
  void requirePrlimit() {
    shell.require("prlimit", "util-linux");
  }

  @AfterEach
  void closeAll() throws Exception {
    for (AutoCloseable each : opened) {
      each.close();
    }
  }

  @Test
  void strangersAndAGreedyClientTakeNoDescriptorFromTheLogAndKeepNobodyOut() throws Exception {
    int port = shell.init("c");
    shell.run(limited(LIMIT, "up", "c")).ok();

    for (int i = 0; i < GREEDY_CLIENTS; i++) {
      opened.add(TagmaClient.connect(folder.resolve("c/client")));
    }
    for (int id : shell.ids()) {
      Shell.await(
          () -> log(id).contains("closed a connection of client 'client', which has the most"));
      connectIdle(port + id);
      connectIdle(new MetricsPort(port, id).port());
    }
    // Replica 2 must get in again, since the writes then have no quorum without it.
    shell.kill(2);
    shell.run(limited(LIMIT, "up", "c")).ok();
    shell.kill(1);

    try (KvClient admin = patient("c/admin")) {
      for (int mib = 0; mib <= Log.SEGMENT_BYTES >> 20; mib++) {
        admin.put(Bytes.utf8("key " + mib), Bytes.of(new byte[1 << 20])).join();
      }
    }
    assertThat(List.of(0, 2))
        .allMatch(shell::isRunning)
        .noneMatch(id -> log(id).contains("Too many open files"));
  }

  @Test
  void aGatewayTurnsAwayTheClientsThatItHasNoDescriptorsFor() throws Exception {
    shell.init("c");
    Process process = shell
        .builder(limited(LIMIT, "gateway", "redis", "-c", "c/client", "--port", "0", Tether.OPTION))
        .start();
    try (GatewayProcess gateway = GatewayProcess.listening(process, "Redis");
        RespClient first = gateway.connect()) {
      connectIdle(gateway.port());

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
        .run(limited(200, "replica", "c/replica-0"))
        .failed(1, "may open only 200 files", "Raise the limit to 1024");
  }

  private void connectIdle(int port) throws IOException {
    for (int i = 0; i < LIMIT; i++) {
      opened.add(new Socket(InetAddress.getLoopbackAddress(), port));
    }
  }

  private static String[] limited(int files, String... arguments) {
    return Stream.concat(
            Stream.of("prlimit", "--nofile=" + files + ":" + files, Shell.TAGMA.toString()),
            Stream.of(arguments))
        .toArray(String[]::new);
  }
}
