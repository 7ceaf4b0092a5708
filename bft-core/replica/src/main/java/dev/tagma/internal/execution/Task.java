package dev.tagma.internal.execution;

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
 * An operation at its place in the history.
 *
 * @param index its place in its envelope
 */
record Task(Parcel parcel, int index) {
  /**
   * An envelope at its place in the history, with all that its operations are given.
   *
   * @param index its place in its batch
   */
  record Parcel(
      Position position,
      Batch batch,
      int index,
      List<Operation> operations,
      Caller caller,
      Instant time) {
    Envelope envelope() {
      return batch.envelopes().get(index);
    }
  }

  static final Comparator<Task> ORDER = Comparator.<Task>comparingLong(
          task -> task.parcel.position().slot())
      .thenComparingInt(task -> task.parcel.index())
      .thenComparingInt(Task::index);

  /** A slot that was waiting may have been replaced since, so its place alone is not enough. */
  boolean isSame(Task other) {
    return ORDER.compare(this, other) == 0 && parcel.position().equals(other.parcel.position());
  }

  Operation operation() {
    return parcel.operations().get(index);
  }

  Bytes payload() {
    return operation().payload();
  }

  ClientId client() {
    return parcel.envelope().header().client();
  }

  Caller caller() {
    return parcel.caller();
  }

  Instant time() {
    return parcel.time();
  }

  /** Returns whether it is for {@link Service#execute}. */
  boolean executes() {
    return operation().kind() == Operation.Kind.COMMAND && caller().role() != Caller.Role.READ_ONLY;
  }

  /** The history covers the batch's seed. */
  Bytes seed() {
    return new Encoder()
        .value(parcel.position().history())
        .value(parcel.envelope().digest())
        .number(index)
        .toBytes();
  }
}
