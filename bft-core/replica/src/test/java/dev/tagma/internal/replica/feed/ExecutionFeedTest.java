package dev.tagma.internal.replica.feed;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.history.SlotIndex;
import dev.tagma.internal.replica.history.TestLog;
import dev.tagma.internal.store.Writes;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

class ExecutionFeedTest {
  private static final Digest ROOT = Digest.of(Bytes.utf8("root"));

  private final TestLog log = new TestLog();
  private final SlotIndex history = log.replayed.slotIndex();
  private final List<String> calls = new ArrayList<>();
  private ExecutionFeed feed = newFeed();
  private long batches;

  @Test
  void aSlotIsDispatchedOnceWhenItIsBothExecutableAndOnDisk() {
    append(2);
    feed.commit(1);
    feed.dispatch();
    assertCalls("final 1, speculative 0");

    syncAndDispatch();
    assertCalls("execute 1");
    feed.dispatch();
    assertCalls();
  }

  @Test
  void watermarksTakeEffectOnlyOnceTheLogIsOnDisk() {
    append(2);
    feed.setWatermarksOnceDurable(new CommitWatermarks(1, 0, 2));
    feed.dispatch();
    assertCalls();

    syncAndDispatch();
    assertCalls("final 1, speculative 2", "execute 1", "execute 2");
  }

  @Test
  void watermarksThatWaitForTheDiskAreDiscardedWhenTheirViewEnds() {
    append(1);
    feed.setWatermarksOnceDurable(new CommitWatermarks(0, 0, 1));
    feed.resetWatermarks();
    syncAndDispatch();

    assertCalls();
  }

  @Test
  void executionRollsBackToTheLowestCutBeforeItHearsOfTheNewSlots() {
    speculate(3);
    replaceSlot(2);
    append(1);
    replaceSlot(3);
    feed.setWatermarksOnceDurable(new CommitWatermarks(0, 0, 3));
    syncAndDispatch();

    assertCalls(
        "roll back to 1",
        "final 0, speculative 0",
        "final 0, speculative 3",
        "execute 2",
        "execute 3");
  }

  @Test
  void executionRollsBackBeforeItHearsOfAStableCheckpointOnTheNewHistory() {
    speculate(2);
    replaceSlot(2);
    feed.onReached(checkpointAt(2));
    syncAndDispatch();

    assertCalls(
        "roll back to 1",
        "final 0, speculative 0",
        "stable 2",
        "final 2, speculative 0",
        "execute 2");
  }

  @Test
  void theResultOfADroppedSlotDoesNotCountForTheSlotThatReplacesIt() {
    speculate(1);
    Digest dropped = history.hashAt(1);
    replaceSlot(1);
    feed.commit(1);
    syncAndDispatch();

    assertThat(feed.onExecuted(1, dropped)).isFalse();
    assertThat(feed.isExecuting()).isTrue();
    assertThat(feed.onExecuted(1, history.hashAt(1))).isTrue();
    assertThat(feed.isExecuting()).isFalse();
  }

  @Test
  void slotsAreRepeatedOnlyAboveTheStableCheckpoint() {
    speculate(3);
    feed.onExecuted(3, history.hashAt(3));
    feed.onReached(checkpointAt(1));
    feed.dispatch();
    calls.clear();

    feed.repeatFrom(1);
    assertCalls();
    feed.repeatFrom(2);
    feed.dispatch();
    assertCalls("undo after 1", "execute 2", "execute 3");
    assertThat(feed.executed()).isEqualTo(1);
  }

  @Test
  void aStableCheckpointThatContradictsAFinalSlotStopsTheReplica() {
    speculate(2);
    feed.commit(2);

    assertThatThrownBy(() -> feed.fetch(foreignCheckpointAt(2)))
        .isInstanceOf(FatalException.class)
        .hasMessageContaining("contradicts");
  }

  @Test
  void aStateTransferRollsBackTheSlotsThatAreNotFinalAndSendsNothingUntilItEnds() {
    speculate(2);
    feed.commit(1);
    CheckpointId target = foreignCheckpointAt(10);
    feed.fetch(target);
    assertCalls("roll back to 1", "final 1, speculative 0");

    append(1);
    feed.commit(11);
    feed.fetch(target);
    syncAndDispatch();
    assertCalls("fetch 10");
    assertThat(feed.onStored(1)).isFalse();
    assertThat(feed.isSuspended()).isFalse();

    feed.onSuspended();
    assertThat(feed.onFetched(target)).isTrue();
    feed.dispatch();
    assertCalls("resume at 10", "final 11, speculative 0", "execute 11");
    assertThat(feed.isSuspended()).isFalse();
  }

  @Test
  void aTransferThatSwitchesToANewerCheckpointStaysSuspendedAndIgnoresTheOlder() {
    feed.fetch(foreignCheckpointAt(10));
    feed.onSuspended();
    feed.skipTo(foreignCheckpointAt(20));
    assertThat(feed.isFetchOutdated()).isTrue();

    feed.fetch(foreignCheckpointAt(20));
    assertThat(feed.isFetchOutdated()).isFalse();
    assertThat(feed.isSuspended()).isTrue();
    assertThat(feed.onFetched(foreignCheckpointAt(10))).isFalse();
    assertThat(feed.onFetched(foreignCheckpointAt(20))).isTrue();
  }

  @Test
  void aReplicaThatStartsWithAPartialStateExecutesNothingAndNeedsATransfer() {
    log.state.storePartial(new Writes());
    feed = newFeed();
    append(1);
    feed.commit(1);
    syncAndDispatch();
    assertCalls();
    assertThat(feed.needsState()).isTrue();

    feed.fetch(checkpointAt(1));
    assertThat(feed.needsState()).isFalse();
    assertThat(feed.isFetching()).isTrue();
  }

  @Test
  void cuttingAFinalSlotStopsTheReplica() {
    speculate(2);
    feed.commit(1);
    replaceSlot(2);

    assertThatThrownBy(() -> replaceSlot(1))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("no final slot is cut");
  }

  @Test
  void storingASlotThatIsNotFinalStopsTheReplica() {
    speculate(1);
    feed.onStored(1);

    assertThatThrownBy(feed::dispatch)
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("stored 1, reachedStable 0, committed 0");
  }

  private ExecutionFeed newFeed() {
    return new ExecutionFeed(log.replayed, log.barrier, log.writer, new RecordingDownstream());
  }

  /** Appends slots, has them dispatched speculatively, and forgets the calls so far. */
  private void speculate(int slots) {
    append(slots);
    feed.setWatermarksOnceDurable(new CommitWatermarks(0, 0, history.end()));
    syncAndDispatch();
    calls.clear();
  }

  private void append(int slots) {
    for (int i = 0; i < slots; i++) {
      history.append(newBatch(), log.barrier);
    }
  }

  /** Puts another batch in a slot, which drops all later slots. */
  private void replaceSlot(long slot) {
    history.assignSlot(history.logBatch(slot, newBatch(), log.barrier), log.barrier);
  }

  private Batch newBatch() {
    return new Batch(++batches, Batch.NULL.seed(), List.of());
  }

  private CheckpointId checkpointAt(long slot) {
    return new CheckpointId(slot, history.hashAt(slot), ROOT);
  }

  /** Returns a checkpoint that is not on this replica's history. */
  private static CheckpointId foreignCheckpointAt(long slot) {
    return new CheckpointId(slot, Digest.of(Bytes.utf8("history " + slot)), ROOT);
  }

  private void syncAndDispatch() {
    log.sync();
    feed.dispatch();
  }

  /** Checks the feed's calls since the last check. */
  private void assertCalls(String... expected) {
    assertThat(calls).containsExactly(expected);
    calls.clear();
  }

  private final class RecordingDownstream implements ExecutionFeed.Downstream {
    @Override
    public void execute(long slot, Digest hash, Supplier<Batch> batch) {
      assertThat(batch.get().digest()).isEqualTo(history.batchAt(slot));
      calls.add("execute " + slot);
    }

    @Override
    public void setWatermarks(CommitWatermarks watermarks) {
      calls.add("final " + watermarks.committed() + ", speculative " + watermarks.speculative());
    }

    @Override
    public void rollBackTo(long slot) {
      calls.add("roll back to " + slot);
    }

    @Override
    public void undoAfter(long slot) {
      calls.add("undo after " + slot);
    }

    @Override
    public void stable(CheckpointId checkpoint) {
      calls.add("stable " + checkpoint.slot());
    }

    @Override
    public void fetch(CheckpointId checkpoint) {
      calls.add("fetch " + checkpoint.slot());
    }

    @Override
    public void resume(CheckpointId checkpoint, long logEnd) {
      calls.add("resume at " + checkpoint.slot());
    }
  }
}
