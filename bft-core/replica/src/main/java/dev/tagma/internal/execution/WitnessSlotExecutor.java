package dev.tagma.internal.execution;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.store.Writes;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;

/**
 * The slot executor of a witness, which does not run the service. It replies to each envelope with
 * the slot and history hash at which it was ordered, and with no results.
 */
public final class WitnessSlotExecutor implements SlotExecutor {
  private final ReplySink replies;

  /**
   * The history hash of each slot, from the checkpoint before the last stable one on. A client may
   * still ask about slots that old.
   */
  private final NavigableMap<Long, Digest> hashes = new TreeMap<>();

  /** The slot of the last checkpoint that was reported as stored. */
  private long lastCheckpointSlot;

  private long time;

  public WitnessSlotExecutor(CheckpointId checkpoint, ReplySink replies) {
    this.replies = replies;
    hashes.put(checkpoint.slot(), checkpoint.history());
  }

  @Override
  public long slot() {
    return hashes.lastKey();
  }

  @Override
  public Digest history() {
    return requireNonNull(hashes.lastEntry()).getValue();
  }

  /**
   * Returns the time in the last batch that had envelopes, or 0 if it is not known. This stands in
   * for the agreed time, which is in the state that a witness lacks. The two differ only if a
   * faulty primary has given that batch a time below the agreed time.
   */
  @Override
  public long time() {
    return time;
  }

  @Override
  public boolean mustWaitForCheckpoint() {
    return false;
  }

  @Override
  public Optional<Writes> execute(Digest history, Batch batch, SlotDirectives directives) {
    EnvelopeOutcome outcome = new EnvelopeOutcome(slot() + 1, history, EncodedResults.NONE);
    hashes.put(outcome.slot(), history);
    time = batch.envelopes().isEmpty() ? time : batch.time();
    batch.envelopes().forEach(envelope -> replies.send(envelope.header(), outcome));
    return Optional.empty();
  }

  @Override
  public Optional<StopPoint> stopPoint() {
    return Optional.empty();
  }

  @Override
  public boolean hasPassed(Abort abort) {
    return false;
  }

  @Override
  public SlotReport report() {
    return SlotReport.NONE;
  }

  @Override
  public void rollBackTo(long slot) {
    hashes.tailMap(slot, false).clear();
    time = 0;
  }

  @Override
  public void onCheckpointStored(long slot) {
    hashes.headMap(Math.min(lastCheckpointSlot, slot())).clear();
    lastCheckpointSlot = slot;
  }

  @Override
  public boolean hasExecuted(Envelope.Header header) {
    return false;
  }

  @Override
  public Optional<EnvelopeOutcome> findOutcome(Envelope.Header header, OptionalLong slot) {
    Digest history = slot.isPresent() ? hashes.get(slot.getAsLong()) : null;
    return Optional.ofNullable(history)
        .map(known -> new EnvelopeOutcome(slot.getAsLong(), known, EncodedResults.NONE));
  }

  @Override
  public QueryReader reader() {
    return (client, queries, limit) -> EncodedResults.NONE;
  }

  @Override
  public Writes close() {
    return new Writes();
  }
}
