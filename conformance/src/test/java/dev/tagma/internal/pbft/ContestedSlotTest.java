package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.Faulty.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Slots for which replica 3 has voted for two batches, so that it supports whatever the faulty
 * replica 0 claims to have prepared in view 0.
 */
class ContestedSlotTest {
  private final Script s = new Script(ProtocolKind.PBFT, 1, 1, Cadence.DEFAULT).startAllBut();
  private final Faulty liar = new Faulty(s, 0);

  @Test
  void aCorrectPrimaryPassesOverABatchThatNobodyHas() {
    Run real = contest(1);

    assertThat(baseDespite(Faulty.run(1, List.of(s.batch())))).isEqualTo(real);
  }

  @Test
  void aCorrectPrimaryPassesOverABatchFromTheFuture() {
    Run real = contest(1);
    Batch future = s.batch(s.now() + 3_600_000);
    liar.offer(future, 1);

    assertThat(baseDespite(Faulty.run(1, List.of(future)))).isEqualTo(real);
  }

  @Test
  void moreBatchesThatNobodyHasThanOneQuestionHoldsDoNotCrowdOutTheRealOnes() {
    int slots = PeerMessage.MAX_WANTED_BATCHES + 8;
    Run real = contest(slots);

    assertThat(baseDespite(Run.of(0, slots, slot -> Digest.of(Bytes.utf8("phantom " + slot)))))
        .isEqualTo(real);
  }

  @Test
  void aBackupInstallsAFaultyPrimarysChoiceOnlyOnceItIsThereAndTimely() {
    contest(1);
    Batch future = s.batch(s.now() + Host.SKEW_MILLIS + 10_000);
    Run claimed = Faulty.run(1, List.of(future));
    liar.newView(claimed, liar.gather(liar.showPrepared(8, 0, claimed), 1, 3), 1);
    assertThat(s.status(1).active()).isFalse();

    liar.offer(future, 1);
    s.sim.await("it is active", () -> s.status(1).active());

    assertThat(s.now() + Host.SKEW_MILLIS).isBetween(future.time(), future.time() + 500);
  }

  /** Has batches prepare at replica 2 in view 0, and replica 3 vote for null ones in view 4. */
  private Run contest(int slots) {
    Run real = liar.prepareOnlyAtTwo(Stream.generate(s::batch).limit(slots).toList());
    s.wires.drop("*>*", PHASES).drop("3>*", NewView.class);
    liar.newView(
        Faulty.run(1, Collections.nCopies(slots, Batch.NULL)),
        liar.gather(liar.showNothing(4), 1, 3),
        3);
    assertThat(s.status(3).active()).isTrue();
    return real;
  }

  /** Returns the base that replica 1 chooses for view 5, where the liar's word comes in time. */
  private Run baseDespite(Run claimed) {
    s.wires.drop("3>1", ViewChange.class);
    liar.build(liar.showPrepared(5, 0, claimed), 2);
    s.wires.heal().drop("*>*", PHASES);
    assertThat(s.sim.scheduler().runUntil(() -> s.status(1).active(), 5_000)).isTrue();
    s.finish();
    assertThat(s.view(1)).isEqualTo(5);
    return s.wires.last("1>*", NewView.class).base();
  }
}
