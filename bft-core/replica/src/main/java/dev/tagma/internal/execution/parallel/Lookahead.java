package dev.tagma.internal.execution.parallel;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.call.OperationTask;
import dev.tagma.internal.execution.session.ClientRegistry;
import dev.tagma.internal.execution.session.ClientSessions;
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
 * An iterator over the operations that are likely to be executed after a given operation. These are
 * the rest of its envelope, and then every envelope that will be next in its session, from the same
 * batch and from the queued slots. It is only a prediction, since a limit may still keep some of
 * them from running.
 */
public final class Lookahead implements Iterator<OperationTask> {
  /**
   * The lookahead enters no further queued slot once the batches that it has entered total this
   * many bytes, because a dependency graph keeps those batches in memory.
   */
  private static final long MAX_ENTERED_BYTES = 16 << 20;

  private record SessionKey(ClientId client, SessionId id) {}

  private final ClientRegistry clients;
  private final Iterator<SlotExecutor.QueuedSlot> slots;

  /**
   * For each session that the lookahead has met, the number that the session's next operation will
   * have once the predicted operations have run.
   */
  private final Map<SessionKey, Long> nextNumbers = new HashMap<>();

  private Position position;
  private Batch batch;
  private long time;
  private int nextEnvelope;
  private OperationTask.EnvelopeContext envelopeContext;
  private int nextOperation;
  private long enteredBytes;

  public Lookahead(
      OperationTask after, Iterator<SlotExecutor.QueuedSlot> slots, ClientRegistry clients) {
    this.slots = slots;
    this.clients = clients;
    envelopeContext = after.envelopeContext();
    position = envelopeContext.position();
    batch = envelopeContext.batch();
    time = envelopeContext.time().toEpochMilli();
    nextEnvelope = envelopeContext.index() + 1;
    nextOperation = after.index() + 1;
    advanceSession(envelopeContext);
  }

  @Override
  public boolean hasNext() {
    while (nextOperation == envelopeContext.operations().size()) {
      if (nextEnvelope < batch.envelopes().size()) {
        openEnvelope(nextEnvelope++);
      } else if (slots.hasNext() && enteredBytes < MAX_ENTERED_BYTES) {
        enterSlot(slots.next());
      } else {
        return false;
      }
    }
    return true;
  }

  @Override
  public OperationTask next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return new OperationTask(envelopeContext, nextOperation++);
  }

  private void enterSlot(SlotExecutor.QueuedSlot slot) {
    position = new Position(0, slot.number(), slot.history());
    batch = slot.batch().get();
    enteredBytes += batch.size();
    time = Math.max(time, batch.time());
    nextEnvelope = 0;
  }

  /**
   * Moves on to the operations of the batch's envelope at an index, if that is a client's envelope
   * and will be next in its session. Any other envelope is skipped.
   */
  private void openEnvelope(int index) {
    Envelope envelope = batch.envelopes().get(index);
    Envelope.Header header = envelope.header();
    Long nextNumber = nextNumbers.get(new SessionKey(header.client(), header.session()));
    if (header.client().replica().isEmpty()
        && (nextNumber == null
            ? clients.sessions(header.client()).status(header, position.slot())
                == ClientSessions.EnvelopeStatus.NEXT
            : nextNumber == header.first())) {
      envelopeContext = new OperationTask.EnvelopeContext(
          position,
          batch,
          index,
          envelope.operations(),
          clients.caller(header.client()),
          Instant.ofEpochMilli(time));
      nextOperation = 0;
      advanceSession(envelopeContext);
    }
  }

  /**
   * Predicts that all operations of an envelope will run, and advances its session's next number
   * past them.
   */
  private void advanceSession(OperationTask.EnvelopeContext context) {
    Envelope.Header header = context.envelope().header();
    nextNumbers.put(
        new SessionKey(header.client(), header.session()),
        header.first() + context.operations().size());
  }
}
