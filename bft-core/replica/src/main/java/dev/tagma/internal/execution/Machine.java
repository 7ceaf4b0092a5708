package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.Writes;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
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

  /** Returns the last slot that has been executed. */
  long slot();

  Digest history();

  /** Returns whether the next slot must wait for a checkpoint to be stored. */
  boolean isFull();

  /** Executes the next slot, and returns the writes of a checkpoint if one falls due there. */
  Optional<Writes> execute(Digest history, Batch batch);

  /**
   * Returns the envelopes of the last slot that were in turn, and that a limit kept from running at
   * all.
   */
  Set<Digest> passedOver();

  /** Undoes the slots above one, which is not below the stored checkpoint. */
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

  /** Returns the results of as many of the queries, from the first on, as need no ordering. */
  Results answer(ClientId client, List<Bytes> queries);

  /** Lets go of the store, and returns the writes that are in no checkpoint. */
  Writes close();
}
