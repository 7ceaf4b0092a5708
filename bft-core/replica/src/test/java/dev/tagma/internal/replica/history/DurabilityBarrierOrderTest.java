package dev.tagma.internal.replica.history;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class DurabilityBarrierOrderTest {
  private static final byte[] RECORD = LogRecords.ofProtocol(out -> out.text("vote"));

  private final TestLog log = new TestLog();
  private final DurabilityBarrier barrier = log.barrier;
  private final List<String> effects = new ArrayList<>();

  @Test
  void anEffectRunsAtOnceIfNothingWaitsForTheDisk() {
    submit("effect");

    assertThat(effects).containsExactly("effect");
  }

  @Test
  void anEffectRunsOnlyOnceItsRecordWouldSurviveAPowerCut() {
    List<Integer> survivors = new ArrayList<>();
    barrier.log(RECORD);
    barrier.afterDurable(
        () -> survivors.add(log.replayAfterPowerCut().protocolRecords().size()));
    barrier.flush();
    assertThat(survivors).isEmpty();

    log.runLogStage();
    assertThat(survivors).containsExactly(1);
  }

  @Test
  void aSyncReleasesNothingThatWaitsForALaterRecord() {
    long first = barrier.log(RECORD);
    submit("first");
    barrier.flush();
    long second = barrier.log(RECORD);
    submit("second");

    log.runLogStage();
    assertThat(effects).containsExactly("first");
    assertThat(barrier.isDurable(first)).isTrue();
    assertThat(barrier.isDurable(second)).isFalse();
    assertThat(barrier.isSyncing()).isTrue();

    log.sync();
    assertThat(effects).containsExactly("first", "second");
    assertThat(barrier.isSyncing()).isFalse();
  }

  @Test
  void anEffectThatAnotherEffectSubmitsDoesNotOvertakeTheHeldOnes() {
    barrier.log(RECORD);
    barrier.afterDurable(() -> submit("later"));
    submit("earlier");
    log.sync();

    assertThat(effects).containsExactly("earlier", "later");
  }

  @Test
  void aLazyRecordHoldsNothingBackAndReachesTheDiskWithTheNextSync() {
    long lazy = barrier.logLazily(RECORD);
    submit("effect");
    assertThat(effects).containsExactly("effect");
    log.sync();
    assertThat(barrier.isDurable(lazy)).isFalse();

    barrier.log(RECORD);
    log.sync();
    assertThat(log.replayAfterPowerCut().protocolRecords()).hasSize(2);
  }

  @Test
  void messagesWaitForTheDiskAndKeepTheirOrder() {
    RecordingLink peer = connect(1);
    barrier.log(RECORD);
    barrier.broadcast(new byte[1]);
    barrier.send(peer.peer(), new byte[2]);
    barrier.broadcast(new byte[3]);
    assertThat(peer.sizes()).isEmpty();

    log.sync();
    assertThat(peer.sizes()).containsExactly(1, 2, 3);
  }

  @Test
  void messagesBeyondOnePeersBudgetAreDroppedAndCrowdOutNoOthers() {
    RecordingLink greedy = connect(1);
    RecordingLink other = connect(2);
    int aboveBudget = (16 << 20) / TestLog.REPLICAS + 1;
    barrier.log(RECORD);
    barrier.send(greedy.peer(), new byte[aboveBudget]);
    barrier.send(greedy.peer(), new byte[1]);
    barrier.send(other.peer(), new byte[2]);
    barrier.broadcast(new byte[3]);
    log.sync();
    barrier.send(greedy.peer(), new byte[4]);

    assertThat(greedy.sizes()).containsExactly(aboveBudget, 3, 4);
    assertThat(other.sizes()).containsExactly(2, 3);
  }

  private void submit(String effect) {
    barrier.afterDurable(() -> effects.add(effect));
  }

  private RecordingLink connect(int replica) {
    RecordingLink link = new RecordingLink(new ReplicaId(replica), new ArrayList<>());
    log.peers.opened(link);
    return link;
  }

  /** A connection that records the size of each message. */
  private record RecordingLink(ReplicaId peer, List<Integer> sizes) implements Link {
    @Override
    public void send(byte[] message) {
      sizes.add(message.length);
    }

    @Override
    public void reject(String reason) {
      throw new AssertionError(reason);
    }
  }
}
