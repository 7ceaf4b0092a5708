package dev.tagma.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.Listener;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;

/** What clients are told while the cluster stalls. */
class DeadlineTest extends GatewayTestBase {
  private static final long TIMEOUT_MILLIS = 1_000;

  @Override
  Bounds bounds() {
    return new Bounds(BOUNDS.connections(), BOUNDS.memoryBytes(), TIMEOUT_MILLIS);
  }

  @Test
  void aWriteThatWasSentIsUnknownAndAReadIsNotExecutedAndLateResultsAreDropped()
      throws IOException {
    cluster.holding = true;
    wire.send("INCR n\r\nGET n\r\nMULTI\r\nINCR n\r\nEXEC\r\nKEYS *\r\n");
    assertThat(wire.line()).startsWith("-OUTCOMEUNKNOWN ").contains("--timeout");
    assertThat(wire.line()).startsWith("-ERR not executed");
    wire.expect("+OK", "+QUEUED");
    assertThat(wire.line()).startsWith("-OUTCOMEUNKNOWN ");
    assertThat(wire.line()).startsWith("-ERR not executed");
    recover();
    assertThat(wire.ask("INCR n")).isEqualTo(":3");
  }

  @Test
  void aWriteBehindAStalledReadGetsNoTimeOfItsOwnAndNeverRuns() throws IOException {
    cluster.holding = true;
    wire.send("KEYS *\r\nINCR n\r\n");
    assertThat(List.of(wire.line(), wire.line()))
        .allMatch(line -> line.startsWith("-ERR not executed"));
    recover();
    assertThat(wire.ask("INCR n")).isEqualTo(":1");
  }

  @Test
  void aWriteThatWaitsBehindOtherConnectionsNeverRuns() throws Exception {
    cluster.holding = true;
    List<MemoryCluster.Held> large = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      connect().send(Wire.array("SET", "k", LARGEST));
      large.add(cluster.held.take());
    }
    assertThat(wire.ask("INCR n")).startsWith("-ERR not executed: waiting behind other commands");
    large.forEach(MemoryCluster.Held::run);
    recover();
    assertThat(wire.ask("INCR n")).isEqualTo(":1");
  }

  /** Each further batch that was sent would make the client wait for another timeout. */
  @Test
  void allOfALongPipelineEndsWithItsFirstCommandsAlsoWhatWasStillInTheSocket() throws IOException {
    int commands = 6 * Bounds.PENDING_COMMANDS;
    cluster.holding = true;
    wire.send("INCR n\r\n".repeat(commands));
    int unknown = 0;
    for (int i = 0; i < commands; i++) {
      String reply = wire.line();
      assertThat(reply).containsPattern("^-(OUTCOMEUNKNOWN|ERR not executed)");
      unknown += reply.startsWith("-OUTCOMEUNKNOWN") ? 1 : 0;
    }
    assertThat(unknown).isBetween(1, Bounds.PENDING_COMMANDS);
    recover();
    assertThat(wire.ask("INCR n")).isEqualTo(":" + (unknown + 1));
  }

  @Test
  void aPipelineOfReadsThatIsBeingAnsweredOutlastsTheTimeout() throws Exception {
    cluster.holding = true;
    wire.send("DBSIZE\r\n".repeat(4_000));
    // Another connection's timeout is the clock.
    Wire clock = connect();
    MemoryCluster.Held read = cluster.held.take();
    clock.send("INCR n\r\n");
    cluster.held.take();
    for (int left = 4_000, afterwards = 0; left > 0 && afterwards < 3; left--) {
      clock.socket.setSoTimeout(50);
      afterwards += afterwards > 0 || hasReply(clock) ? 1 : 0;
      read.run();
      wire.expect(":0");
      read = cluster.held.take();
    }
  }

  @Test
  void readsThatWereGivenMoreTimeEndWithTheWriteBehindThem() throws Exception {
    int atOnce = (int) bounds().pendingReads();
    cluster.holding = true;
    wire.send("GET n\r\n".repeat(atOnce + 1) + "INCR n\r\n");
    List<MemoryCluster.Held> first = new ArrayList<>();
    while (first.size() < atOnce) {
      first.add(cluster.held.take());
    }
    // This connection's deadline lies between the write's and the one that the last read gets.
    Wire clock = connect();
    expectSilence(clock, 20);
    clock.send("INCR other\r\n");
    cluster.held.take();
    expectSilence(clock, TIMEOUT_MILLIS / 5);
    first.forEach(MemoryCluster.Held::run);
    assertThat(clock.line()).startsWith("-OUTCOMEUNKNOWN ");
    recover();

    for (int i = 0; i < atOnce; i++) {
      wire.line();
    }
    assertThat(wire.line()).startsWith("-ERR not executed");
    assertThat(wire.line()).containsPattern("^-(OUTCOMEUNKNOWN|ERR not executed)");
  }

  @Test
  void aWriteBehindManyReadsRunsIfTheClusterAnswers() throws IOException {
    int reads = 5 * (int) bounds().pendingReads() + 1;
    assertThat(wire.send("GET n\r\n".repeat(reads) + "INCR n\r\nQUIT\r\n").rest())
        .isEqualTo("$-1\r\n".repeat(reads) + ":1\r\n+OK\r\n");
  }

  @Test
  void theWaitForAdmissionCountsTowardsTheFirstCommandsDeadline() throws IOException {
    try (Listener slow = new Listener("test")) {
      Shared other = shared();
      Shared shared = new Shared(
          bounds(),
          other.memory(),
          new Store(cluster, slow.loop(), bounds()),
          other.cursors(),
          other.warnings());
      Semaphore accepted = new Semaphore(0);
      Semaphore admissions = new Semaphore(0);
      slow.listen(
          access(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)),
          Login::greet,
          channel -> {
            accepted.release();
            admissions.acquireUninterruptibly();
            Connection.serve(channel, shared, 1);
          });
      try (Wire early = new Wire(slow.port())) {
        early.send("INCR n\r\n");
        accepted.acquireUninterruptibly();
        admissions.release();
        assertThat(early.line()).isEqualTo(":1");
      }
      try (Wire late = new Wire(slow.port())) {
        late.send("INCR n\r\n");
        accepted.acquireUninterruptibly();
        // By then, bytes that waited in the socket of an admitted connection would count as new.
        expectSilence(late, TIMEOUT_MILLIS + 1_100);
        admissions.release();
        assertThat(late.line()).startsWith("-ERR not executed");
        assertThat(late.ask("INCR n")).isEqualTo(":2");
      }
    }
  }

  private static void expectSilence(Wire wire, long millis) throws IOException {
    int before = wire.socket.getSoTimeout();
    wire.socket.setSoTimeout((int) millis);
    assertThat(hasReply(wire)).isFalse();
    wire.socket.setSoTimeout(before);
  }

  private static boolean hasReply(Wire wire) throws IOException {
    try {
      return !wire.line().isEmpty();
    } catch (SocketTimeoutException notYet) {
      return false;
    }
  }

  private void recover() {
    cluster.holding = false;
    cluster.held.forEach(MemoryCluster.Held::run);
  }
}
