package dev.tagma.internal.sim.script;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;

/**
 * A service that returns the same result for every call, whatever the history. Replies from
 * different histories then differ only in their positions.
 */
public record ConstantService(Bytes result) implements Service {
  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    return result;
  }

  @Override
  public Bytes query(Bytes query, State state) {
    return result;
  }
}
