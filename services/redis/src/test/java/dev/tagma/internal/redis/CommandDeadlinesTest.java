package dev.tagma.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests the errors that clients get, and when they get them, while the cluster does not answer. */
@Tag("long")
class CommandDeadlinesTest extends GatewayTestBase {
  private static final long TIMEOUT_MILLIS = 1_000;

  @Override
  RedisGatewayLimits limits() {
    return new RedisGatewayLimits(LIMITS.connections(), LIMITS.memoryBytes(), TIMEOUT_MILLIS);
  }

  @Test
  void onTimeoutASentWriteIsUnknownAReadIsNotExecutedAndLateResultsAreDropped() throws IOException {
    cluster.holding = true;
    client.send("INCR n\r\nGET n\r\nMULTI\r\nINCR n\r\nEXEC\r\nKEYS *\r\n");
    assertThat(client.readLine()).startsWith("-OUTCOMEUNKNOWN ").contains("--timeout");
    assertThat(client.readLine()).startsWith("-ERR not executed");
    client.expect("+OK", "+QUEUED");
    assertThat(client.readLine()).startsWith("-OUTCOMEUNKNOWN ");
    assertThat(client.readLine()).startsWith("-ERR not executed");
    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":3");
  }

  @Test
  void aWriteBehindAStalledKeysCommandTimesOutWithItAndNeverRuns() throws IOException {
    cluster.holding = true;
    client.send("KEYS *\r\nINCR n\r\n");
    assertThat(List.of(client.readLine(), client.readLine()))
        .allMatch(line -> line.startsWith("-ERR not executed"));
    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":1");
  }

  @Test
  void aWriteThatWaitsBehindOtherConnectionsNeverRuns() throws Exception {
    cluster.holding = true;
    List<InMemoryCluster.HeldCall> large = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      connect().send(RespSocket.array("SET", "k", LARGEST_VALUE));
      large.add(cluster.held.take());
    }
    assertThat(client.ask("INCR n")).startsWith("-ERR not executed: waiting behind other commands");
    large.forEach(InMemoryCluster.HeldCall::run);
    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":1");
  }

  /**
   * The gateway reads a long pipeline in portions. If each portion got a fresh deadline and was
   * sent, the client would have to wait one more timeout for each portion.
   */
  @Test
  void aLongPipelineTimesOutAsAWholeIncludingTheSocketsBacklog() throws IOException {
    int commands = 6 * RedisGatewayLimits.MAX_PENDING_COMMANDS;
    cluster.holding = true;
    client.send("INCR n\r\n".repeat(commands));
    int unknown = 0;
    for (int i = 0; i < commands; i++) {
      String reply = client.readLine();
      assertThat(reply).containsPattern("^-(OUTCOMEUNKNOWN|ERR not executed)");
      unknown += reply.startsWith("-OUTCOMEUNKNOWN") ? 1 : 0;
    }
    assertThat(unknown).isBetween(1, RedisGatewayLimits.MAX_PENDING_COMMANDS);
    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":" + (unknown + 1));
  }

  @Test
  void aPipelineOfReadsThatIsBeingAnsweredOutlastsTheTimeout() throws Exception {
    cluster.holding = true;
    client.send("DBSIZE\r\n".repeat(4_000));
    // A second connection serves as the timer: its write is never answered, so its error arrives
    // when one timeout has passed.
    RespSocket timer = connect();
    InMemoryCluster.HeldCall read = cluster.held.take();
    timer.send("INCR n\r\n");
    cluster.held.take();
    for (int left = 4_000, afterwards = 0; left > 0 && afterwards < 3; left--) {
      timer.socket.setSoTimeout(50);
      afterwards += afterwards > 0 || hasReply(timer) ? 1 : 0;
      read.run();
      client.expect(":0");
      read = cluster.held.take();
    }
  }

  @Test
  void readsWithLaterDeadlinesTimeOutWithTheWriteBehindThem() throws Exception {
    int atOnce = (int) limits().pendingReads();
    cluster.holding = true;
    client.send("GET n\r\n".repeat(atOnce + 1) + "INCR n\r\n");
    List<InMemoryCluster.HeldCall> first = new ArrayList<>();
    while (first.size() < atOnce) {
      first.add(cluster.held.take());
    }
    // A second connection serves as the timer. Its deadline falls after the write's, and before the
    // deadline that the last read would have without the write.
    RespSocket timer = connect();
    expectSilence(timer, 20);
    timer.send("INCR other\r\n");
    cluster.held.take();
    expectSilence(timer, TIMEOUT_MILLIS / 5);
    first.forEach(InMemoryCluster.HeldCall::run);
    assertThat(timer.readLine()).startsWith("-OUTCOMEUNKNOWN ");
    releaseHeldCalls();

    for (int i = 0; i < atOnce; i++) {
      client.readLine();
    }
    assertThat(client.readLine()).startsWith("-ERR not executed");
    assertThat(client.readLine()).containsPattern("^-(OUTCOMEUNKNOWN|ERR not executed)");
  }

  @Test
  void aWriteBehindManyReadsRunsIfTheClusterAnswers() throws IOException {
    int reads = 5 * (int) limits().pendingReads() + 1;
    assertThat(client.send("GET n\r\n".repeat(reads) + "INCR n\r\nQUIT\r\n").readUntilClosed())
        .isEqualTo("$-1\r\n".repeat(reads) + ":1\r\n+OK\r\n");
  }

  @Test
  void theWaitForAdmissionCountsTowardsTheFirstCommandsDeadline() throws IOException {
    try (GatewayListener slow = new GatewayListener("test")) {
      RedisGatewayContext other = newGatewayContext();
      RedisGatewayContext gatewayContext = new RedisGatewayContext(
          limits(),
          other.memory(),
          new RequestSubmitter(cluster, slow.loop(), limits()),
          other.cursors(),
          other.warnings());
      Semaphore accepted = new Semaphore(0);
      Semaphore admissions = new Semaphore(0);
      slow.listen(
          access(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)),
          LoginHandler::start,
          channel -> {
            accepted.release();
            admissions.acquireUninterruptibly();
            RedisConnection.serve(channel, gatewayContext, 1);
          });
      try (RespSocket early = new RespSocket(slow.port())) {
        early.send("INCR n\r\n");
        accepted.acquireUninterruptibly();
        admissions.release();
        assertThat(early.readLine()).isEqualTo(":1");
      }
      try (RespSocket late = new RespSocket(slow.port())) {
        late.send("INCR n\r\n");
        accepted.acquireUninterruptibly();
        // Wait longer than the timeout plus OVERDUE_MILLIS. After that long, the backlog of a
        // connection that was already admitted would count as newly arrived.
        expectSilence(late, TIMEOUT_MILLIS + 1_100);
        admissions.release();
        assertThat(late.readLine()).startsWith("-ERR not executed");
        assertThat(late.ask("INCR n")).isEqualTo(":2");
      }
    }
  }

  private static void expectSilence(RespSocket client, long millis) throws IOException {
    int before = client.socket.getSoTimeout();
    client.socket.setSoTimeout((int) millis);
    assertThat(hasReply(client)).isFalse();
    client.socket.setSoTimeout(before);
  }

  private static boolean hasReply(RespSocket client) throws IOException {
    try {
      return !client.readLine().isEmpty();
    } catch (SocketTimeoutException notYet) {
      return false;
    }
  }

  private void releaseHeldCalls() {
    cluster.holding = false;
    cluster.held.forEach(InMemoryCluster.HeldCall::run);
  }
}
