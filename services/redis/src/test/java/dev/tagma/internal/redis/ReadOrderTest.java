package dev.tagma.internal.redis;

import static dev.tagma.internal.redis.GatewayTestBase.LIMITS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.redis.InMemoryCluster.HeldCall;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * Tests which reads are kept in order with which writes. Two calls are in order only if the same
 * client of the cluster makes them, or if one has ended before the other is made.
 */
class ReadOrderTest {
  private static final String GET = "GET n\r\n";
  private static final String INCR = "INCR n\r\n";

  private final InMemoryCluster cluster = new InMemoryCluster();
  private ManualTimeGateway gateway;
  private RespSocket first;
  private RespSocket second;

  @BeforeEach
  void start() throws Exception {
    cluster.holding = true;
    gateway = new ManualTimeGateway(cluster, LIMITS);
    first = gateway.connect();
    second = gateway.connect();
  }

  @AfterEach
  void stop() throws Exception {
    gateway.stop();
  }

  @Test
  void aReadIsNotKeptBehindAnotherConnectionsWrite() throws Exception {
    HeldCall write = send(first, INCR);
    HeldCall read = send(second, GET);

    assertThat(read.client()).isNotSameAs(write.client());
    read.run();
    second.expect("$-1");
  }

  @Test
  void aReadStaysBehindItsOwnConnectionsWriteUntilThatIsAnswered() throws Exception {
    HeldCall write = send(first, INCR);
    HeldCall read = send(first, GET);
    assertThat(read.client()).isSameAs(write.client());

    finish(write);
    finish(read);
    assertThat(send(first, GET).client()).isNotSameAs(write.client());
  }

  @Test
  void aMixedPipelineIsSubmittedAtOnceAndInOrder() throws Exception {
    gateway.send(first, GET + INCR + GET);

    assertThat(cluster.held)
        .hasSize(3)
        .extracting(HeldCall::client)
        .containsOnly(cluster.held.element().client());
    cluster.held.forEach(HeldCall::run);
    first.expect("$-1", ":1", "$1", "1");
  }

  @Test
  void aWriteTakesItsConnectionsUnansweredReadsWithIt() throws Exception {
    HeldCall withdrawn = send(first, GET);
    gateway.send(first, INCR + GET);
    assertThat(cluster.held)
        .hasSize(3)
        .extracting(HeldCall::client)
        .containsOnly(cluster.held.element().client())
        .doesNotContain(withdrawn.client());

    // The first attempt at the read is answered first, although it has seen the write.
    List<CallOutcome> outcomes = cluster.held.stream()
        .<CallOutcome>map(call -> new CallOutcome.Done(call.operation().get()))
        .toList();
    finish(withdrawn);
    outcomes.forEach(outcome -> cluster.held.remove().result().complete(outcome));

    first.expect("$-1", ":1", "$1", "1");
  }

  @Test
  void whileOneRoundReadsFailReadsGoWithTheWritesButOvertakeNoEarlierRead() throws Exception {
    HeldCall write = send(second, INCR);
    send(first, GET);
    cluster.triesOneRoundReads = false;
    gateway.send(first, "EXISTS n\r\n");

    assertThat(cluster.held).hasSize(2).extracting(HeldCall::client).containsOnly(write.client());
    cluster.held.forEach(HeldCall::run);
    first.expect("$-1", ":0");
  }

  @Test
  void readsStayBehindAWriteThatTimedOutInTheGateway() throws Exception {
    HeldCall write = send(first, INCR);
    gateway.advance(LIMITS.timeoutMillis());
    assertThat(first.readLine()).startsWith("-OUTCOMEUNKNOWN ");

    expectReadsToStayBehind(write);
  }

  @Test
  void readsStayBehindAWriteThatTimedOutInTheClient() throws Exception {
    HeldCall write = send(first, INCR);
    write.result().complete(new CallOutcome.Unknown("no answer", List.of()));
    assertThat(first.readLine()).startsWith("-OUTCOMEUNKNOWN ");

    expectReadsToStayBehind(write);
  }

  @Test
  void readsStayBehindAWriteWhoseConnectionWasLost() throws Exception {
    HeldCall write = send(first, INCR);
    gateway.disconnect(first);

    expectReadsToStayBehind(write);
  }

  @Test
  void readsStayBehindAWriteWhoseClientHasGivenUp() throws Exception {
    HeldCall write = send(first, INCR);
    gateway.closeClient(first);

    expectReadsToStayBehind(write);
  }

  @Test
  void readsStayBehindAWriteThatIsFollowedByQuit() throws Exception {
    expectReadsToStayBehind(send(first, INCR + "QUIT\r\n"));
  }

  @Test
  void aWriteWhoseClientHasGivenUpDoesNotOverwriteThatClientsNextWrite() throws Exception {
    HeldCall stalled = send(first, GET);
    gateway.send(first, "SET n old\r\n");
    gateway.closeClient(first);
    gateway.send(second, "SET n new\r\n");

    finish(stalled);
    while (!cluster.held.isEmpty()) {
      finish(cluster.held.remove());
    }

    finish(send(second, GET));
    second.expect("+OK", "$3", "new");
  }

  @Test
  void requestsThatWaitForRoomAreSubmittedInTheOrderOfTheirArrival() throws Exception {
    gateway.stop();
    gateway = new ManualTimeGateway(cluster, new RedisGatewayLimits(16, 256 << 10, 600_000));
    for (int i = 0; i < 7; i++) {
      gateway.send(gateway.connect(), "INCR other\r\n".repeat(10));
    }
    assertThat(cluster.held).hasSizeLessThan(70);
    first = gateway.connect();
    second = gateway.connect();
    gateway.send(first, INCR.repeat(5));
    gateway.send(second, INCR);

    while (!cluster.held.isEmpty()) {
      finish(cluster.held.remove());
    }

    second.expect(":6");
  }

  /** Checks that reads follow a write of unknown outcome, until one of them has a result. */
  private void expectReadsToStayBehind(HeldCall write) throws Exception {
    HeldCall failing = send(second, GET);
    assertThat(failing.client()).isSameAs(write.client());
    failing.result().complete(new CallOutcome.NotExecuted("no answer", List.of(), false));
    gateway.awaitIdle();

    HeldCall succeeding = send(second, GET);
    assertThat(succeeding.client()).isSameAs(write.client());
    finish(succeeding);

    assertThat(send(second, GET).client()).isNotSameAs(write.client());
  }

  private HeldCall send(RespSocket client, String command) throws Exception {
    gateway.send(client, command);
    return cluster.held.remove();
  }

  private void finish(HeldCall call) throws Exception {
    call.run();
    gateway.awaitIdle();
  }
}
