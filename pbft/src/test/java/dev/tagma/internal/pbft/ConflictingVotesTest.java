package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.ByzantinePbft.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Tests view changes for slots in which replica 3 has voted for two different batches. Its entry in
 * Q then satisfies condition A2 for any batch that the Byzantine replica 0 claims to have prepared
 * in view 0.
 */
class ConflictingVotesTest {
  private final ScriptedCluster s =
      new ScriptedCluster(ProtocolKind.PBFT, 1, 1, CheckpointInterval.DEFAULT).startAllBut();
  private final ByzantinePbft byzantine = new ByzantinePbft(s, 0);

  @Test
  void aCorrectPrimaryPassesOverABatchThatNobodyHas() {
    BatchRange real = makeConflictingVotes(1);

    assertThat(baseDespite(ByzantinePbft.range(1, List.of(s.batch())))).isEqualTo(real);
  }

  @Test
  void aCorrectPrimaryPassesOverABatchFromTheFuture() {
    BatchRange real = makeConflictingVotes(1);
    Batch future = s.batch(s.now() + 3_600_000);
    byzantine.offer(future, 1);

    assertThat(baseDespite(ByzantinePbft.range(1, List.of(future)))).isEqualTo(real);
  }

  @Test
  void realBatchesAreFetchedEvenIfBatchesThatNobodyHasWouldFillEveryFetch() {
    int slots = PeerMessage.MAX_WANTED_BATCHES + 8;
    BatchRange real = makeConflictingVotes(slots);

    assertThat(
            baseDespite(BatchRange.of(0, slots, slot -> Digest.of(Bytes.utf8("phantom " + slot)))))
        .isEqualTo(real);
  }

  @Test
  void aBackupInstallsABaseOnlyOnceItsBatchHasArrivedAndItsTimeHasCome() {
    makeConflictingVotes(1);
    Batch future = s.batch(s.now() + Host.SKEW_MILLIS + 10_000);
    BatchRange claimed = ByzantinePbft.range(1, List.of(future));
    byzantine.sendNewView(
        claimed, byzantine.gatherViewChanges(byzantine.viewChangeClaiming(8, 0, claimed), 1, 3), 1);
    assertThat(s.status(1).active()).isFalse();

    byzantine.offer(future, 1);
    s.sim.await("it is active", () -> s.status(1).active());

    assertThat(s.now() + Host.SKEW_MILLIS).isBetween(future.time(), future.time() + 500);
  }

  /**
   * Has replica 3 vote for real batches in view 0, where they prepare only at replica 2, and then
   * for null batches in the same slots in view 4. Returns the real batches.
   */
  private BatchRange makeConflictingVotes(int slots) {
    BatchRange real =
        byzantine.prepareOnlyAtReplica2(Stream.generate(s::batch).limit(slots).toList());
    s.network.drop("*>*", PHASES).drop("3>*", NewView.class);
    byzantine.sendNewView(
        ByzantinePbft.range(1, Collections.nCopies(slots, Batch.NULL)),
        byzantine.gatherViewChanges(byzantine.emptyViewChange(4), 1, 3),
        3);
    assertThat(s.status(3).active()).isTrue();
    return real;
  }

  /**
   * Returns the base that replica 1 chooses as the primary of view 5. The Byzantine replica's
   * VIEW-CHANGE, which claims to have prepared the given batches, reaches replica 1 before those of
   * replicas 2 and 3.
   */
  private BatchRange baseDespite(BatchRange claimed) {
    s.network.drop("3>1", ViewChange.class);
    byzantine.changeViewWithout(byzantine.viewChangeClaiming(5, 0, claimed), 2);
    s.network.heal().drop("*>*", PHASES);
    assertThat(s.sim.scheduler().runUntil(() -> s.status(1).active(), 5_000)).isTrue();
    s.finish();
    assertThat(s.view(1)).isEqualTo(5);
    return s.network.last("1>*", NewView.class).base();
  }
}
