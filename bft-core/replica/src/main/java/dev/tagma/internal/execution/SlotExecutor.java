package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.store.Writes;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;

/**
 * What executes a replica's slots, in order. On an executor this is a {@code StateMachine}, which
 * runs the service. On a witness it is a {@link WitnessSlotExecutor}, which only follows the
 * history.
 *
 * <p>A slot is executed in one or more <i>time slices</i>, each of which is one call of
 * {@link #execute}. Between them the execution stage does its other work.
 */
public interface SlotExecutor {
  /**
   * The results of an envelope, with the slot in which it was executed and the history hash at that
   * slot.
   */
  record EnvelopeOutcome(long slot, Digest history, EncodedResults results) {}

  /**
   * A slot that waits to be executed, with its history hash. Its batch is fetched only when it is
   * needed.
   */
  record QueuedSlot(long number, Digest history, Supplier<Batch> batch) {}

  /** The receiver of each envelope's outcome, which it sends to the client as a reply. */
  interface ReplySink {
    void send(Envelope.Header header, EnvelopeOutcome outcome);
  }

  /**
   * A view of the state as of one slot, from which another thread answers one-round reads while
   * execution goes on.
   */
  interface QueryReader extends AutoCloseable {
    /**
     * Runs the queries in order, and returns their results. It stops at the first query that must
     * be ordered, or when a limit on size, work or time is reached, so there may be fewer results
     * than queries.
     */
    EncodedResults answer(ClientId client, List<Bytes> queries, CallTimeLimit limit);

    /** Releases the view. This must be called on the thread that executes slots. */
    @Override
    default void close() {}
  }

  /** Returns the last slot that has been executed. */
  long slot();

  /** Returns the history hash at the last executed slot. */
  Digest history();

  /**
   * Returns the agreed time as of the last executed slot, in milliseconds, or 0 if it is not known.
   */
  long time();

  /**
   * Returns whether so many checkpoints are in memory that the next slot must wait for one of them
   * to be stored.
   */
  boolean mustWaitForCheckpoint();

  /**
   * Runs one time slice of the next slot, which it begins or continues. If the slot is not finished
   * on return, {@link #stopPoint} says where execution has stopped.
   *
   * @param history the history hash at that slot
   * @return the writes since the previous checkpoint, if the slot is finished and a checkpoint is
   *     due at it
   */
  Optional<Writes> execute(Digest history, Batch batch, SlotDirectives directives);

  /**
   * Returns the operation before which execution has stopped, and why, if the next slot has been
   * begun and not finished.
   */
  Optional<StopPoint> stopPoint();

  /** Returns whether execution has gone past the operation that an abort names. */
  boolean hasPassed(Abort abort);

  /** Returns the report on the slot that the last call of {@link #execute} finished. */
  SlotReport report();

  /**
   * Undoes every slot above {@code slot}, including a slot that is under way. {@code slot} must not
   * be below the stored checkpoint.
   */
  void rollBackTo(long slot);

  /**
   * Called when the checkpoint at a slot is stable and the store holds it, so that what was kept to
   * undo the slots up to it can be dropped.
   */
  void onCheckpointStored(long slot);

  /** Returns whether an envelope is known to have been executed. */
  boolean hasExecuted(Envelope.Header header);

  /**
   * Returns the outcome of an executed envelope, so that its reply can be sent again. It returns
   * nothing if the envelope is not known to have been executed, or if the client has acknowledged
   * the reply.
   *
   * @param slot the slot in which the client says that the envelope ran, if it names one. Only a
   *     witness needs this, since it keeps no sessions
   */
  Optional<EnvelopeOutcome> findOutcome(Envelope.Header header, OptionalLong slot);

  /**
   * Opens a reader of the present state. No slot may be under way, and no other reader may be open.
   */
  QueryReader reader();

  /** Releases the store, and returns the writes that have been made since the last checkpoint. */
  Writes close();
}
