package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.Writes;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;

/**
 * What a replica does with its slots: an executor runs the service, and a witness only follows the
 * history.
 */
public interface Machine {
  /** What came of an envelope, and in which slot of which history. */
  record Outcome(long slot, Digest history, Results results) {}

  /** A slot that waits to be executed. */
  record Slot(long number, Digest history, Supplier<Batch> batch) {}

  /** Takes replies. */
  interface Replies {
    void send(Envelope.Header header, Outcome outcome);
  }

  /** The state at one slot, from which another thread answers one-round reads. */
  interface Reader extends AutoCloseable {
    /** Returns the results of as many of the queries, from the first on, as need no ordering. */
    Results answer(ClientId client, List<Bytes> queries, CallLimit limit);

    /** Must be called on the machine's thread. */
    @Override
    default void close() {}
  }

  /** Returns the last slot that has been executed. */
  long slot();

  Digest history();

  /** Returns the agreed time of that slot, or 0 if it is not known. */
  long time();

  /** Returns whether the next slot must wait for a checkpoint to be stored. */
  boolean isFull();

  /**
   * Executes the next slot, or goes on with it, and returns the writes of a checkpoint if one falls
   * due there. It may return in the middle of the slot, and {@link #stop} then says where.
   */
  Optional<Writes> execute(Digest history, Batch batch, Directions directions);

  /**
   * Returns the place in the next slot at which execution has returned, if it has begun that slot.
   */
  Optional<Stop> stop();

  /** Returns whether execution has got past a place. */
  boolean hasPassed(Abort place);

  /** Returns what came of the last slot that has been executed. */
  SlotReport report();

  /**
   * Undoes a slot that is under way, and the slots above one, which is not below the stored
   * checkpoint.
   */
  void rollBackTo(long slot);

  /** Says that the checkpoint of a slot is stable, and that the store holds it. */
  void onStored(long slot);

  /** Returns whether an envelope is known to have been executed. */
  boolean hasRun(Envelope.Header header);

  /**
   * Returns the reply to an envelope again, unless its client has acknowledged it.
   *
   * @param slot where the client says that it ran, if it does
   */
  Optional<Outcome> recall(Envelope.Header header, OptionalLong slot);

  /** Returns the present state. No slot may be under way, and no other reader may be open. */
  Reader reader();

  /** Lets go of the store, and returns the writes that are in no checkpoint. */
  Writes close();
}
