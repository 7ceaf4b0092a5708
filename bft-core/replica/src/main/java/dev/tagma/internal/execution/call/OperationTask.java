package dev.tagma.internal.execution.call;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;

/**
 * An ordered operation to execute, with its place in the history.
 *
 * @param index the operation's index in its envelope
 */
public record OperationTask(EnvelopeContext envelopeContext, int index) {
  /**
   * An ordered envelope with its place in the history, and the caller and agreed time that its
   * operations see.
   *
   * @param index the envelope's index in its batch
   */
  public record EnvelopeContext(
      Position position,
      Batch batch,
      int index,
      List<Operation> operations,
      Caller caller,
      Instant time) {
    public Envelope envelope() {
      return batch.envelopes().get(index);
    }
  }

  /**
   * Orders operations as execution reaches them: by slot, then by envelope, then within the
   * envelope.
   */
  public static final Comparator<OperationTask> EXECUTION_ORDER =
      Comparator.<OperationTask>comparingLong(
              task -> task.envelopeContext.position().slot())
          .thenComparingInt(task -> task.envelopeContext.index())
          .thenComparingInt(OperationTask::index);

  /**
   * Returns whether two tasks are the same operation of the same history. Equal slots and indexes
   * are not enough, because a view change may have replaced a queued slot with another batch.
   */
  public boolean isSameOperation(OperationTask other) {
    return EXECUTION_ORDER.compare(this, other) == 0
        && envelopeContext.position().equals(other.envelopeContext.position());
  }

  public Operation operation() {
    return envelopeContext.operations().get(index);
  }

  public Bytes payload() {
    return operation().payload();
  }

  public ClientId client() {
    return envelopeContext.envelope().header().client();
  }

  public Caller caller() {
    return envelopeContext.caller();
  }

  public Instant time() {
    return envelopeContext.time();
  }

  /**
   * Returns whether the operation goes to {@code Service.execute}: it is a command, and its client
   * may send commands.
   */
  public boolean isPermittedCommand() {
    return operation().kind() == Operation.Kind.COMMAND
        && (caller().role() == Caller.Role.READ_WRITE || caller().role() == Caller.Role.ADMIN);
  }

  /**
   * Returns the seed of the command's random numbers. It includes the history hash, which covers
   * the random seed that the primary put in the batch.
   */
  Bytes seed() {
    return new Encoder()
        .value(envelopeContext.position().history())
        .value(envelopeContext.envelope().digest())
        .number(index)
        .toBytes();
  }
}
