package dev.tagma.internal.execution;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.protocol.Batch;
import java.time.Instant;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;

/**
 * The operations that are likely to follow one: the rest of its envelope, and the envelopes that
 * will be in turn, in its batch and in the slots that wait. A limit may yet leave some out.
 */
final class Forecast implements Iterator<Task> {
  /** A wave holds the batches that it looks into, so no further one is entered beyond this. */
  private static final long ENTERED_BYTES = 16 << 20;

  private record Session(ClientId client, SessionId id) {}

  private final Clients clients;
  private final Iterator<Machine.Slot> slots;

  /** The number whose turn it will be, for the sessions that have been met. */
  private final Map<Session, Long> turns = new HashMap<>();

  private Position position;
  private Batch batch;
  private long time;
  private int nextEnvelope;
  private Task.Parcel parcel;
  private int nextOperation;
  private long enteredBytes;

  Forecast(Task after, Iterator<Machine.Slot> slots, Clients clients) {
    this.slots = slots;
    this.clients = clients;
    parcel = after.parcel();
    position = parcel.position();
    batch = parcel.batch();
    time = parcel.time().toEpochMilli();
    nextEnvelope = parcel.index() + 1;
    nextOperation = after.index() + 1;
    pass(parcel);
  }

  @Override
  public boolean hasNext() {
    while (nextOperation == parcel.operations().size()) {
      if (nextEnvelope < batch.envelopes().size()) {
        open(nextEnvelope++);
      } else if (slots.hasNext() && enteredBytes < ENTERED_BYTES) {
        enter(slots.next());
      } else {
        return false;
      }
    }
    return true;
  }

  @Override
  public Task next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return new Task(parcel, nextOperation++);
  }

  private void enter(Machine.Slot slot) {
    position = new Position(0, slot.number(), slot.history());
    batch = slot.batch().get();
    enteredBytes += batch.size();
    time = Math.max(time, batch.time());
    nextEnvelope = 0;
  }

  private void open(int index) {
    Envelope envelope = batch.envelopes().get(index);
    Envelope.Header header = envelope.header();
    Long turn = turns.get(new Session(header.client(), header.session()));
    if (header.client().replica().isEmpty()
        && (turn == null
            ? clients.sessions(header.client()).standing(header, position.slot())
                == Sessions.Standing.IN_TURN
            : turn == header.first())) {
      parcel = new Task.Parcel(
          position,
          batch,
          index,
          envelope.operations(),
          clients.caller(header.client()),
          Instant.ofEpochMilli(time));
      nextOperation = 0;
      pass(parcel);
    }
  }

  private void pass(Task.Parcel met) {
    Envelope.Header header = met.envelope().header();
    turns.put(
        new Session(header.client(), header.session()),
        header.first() + met.operations().size());
  }
}
