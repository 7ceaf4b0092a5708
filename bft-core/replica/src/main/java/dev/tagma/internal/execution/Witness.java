package dev.tagma.internal.execution;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.Writes;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;

/**
 * Takes the place of execution on a replica that only orders. It tells each client where its
 * envelope stands in the history, and cannot know what came of it there.
 */
public final class Witness implements Machine {
  private final Replies replies;

  /**
   * The hashes from the checkpoint before the last one on, since a client may still ask about
   * those.
   */
  private final NavigableMap<Long, Digest> hashes = new TreeMap<>();

  private long stored;
  private long time;

  public Witness(Snapshot checkpoint, Replies replies) {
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

  /** Returns the last batch's own time, which only a faulty primary sets below the agreed one. */
  @Override
  public long time() {
    return time;
  }

  @Override
  public boolean isFull() {
    return false;
  }

  @Override
  public Optional<Writes> execute(Digest history, Batch batch, Directions directions) {
    Outcome outcome = new Outcome(slot() + 1, history, Results.NONE);
    hashes.put(outcome.slot(), history);
    time = batch.envelopes().isEmpty() ? time : batch.time();
    batch.envelopes().forEach(envelope -> replies.send(envelope.header(), outcome));
    return Optional.empty();
  }

  @Override
  public Optional<Stop> stop() {
    return Optional.empty();
  }

  @Override
  public boolean hasPassed(Abort place) {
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
  public void onStored(long slot) {
    hashes.headMap(Math.min(stored, slot())).clear();
    stored = slot;
  }

  @Override
  public boolean hasRun(Envelope.Header header) {
    return false;
  }

  @Override
  public Optional<Outcome> recall(Envelope.Header header, OptionalLong slot) {
    Digest history = slot.isPresent() ? hashes.get(slot.getAsLong()) : null;
    return Optional.ofNullable(history)
        .map(known -> new Outcome(slot.getAsLong(), known, Results.NONE));
  }

  @Override
  public Reader reader() {
    return (client, queries, limit) -> Results.NONE;
  }

  @Override
  public Writes close() {
    return new Writes();
  }
}
