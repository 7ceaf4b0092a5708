package dev.tagma.internal.script;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;

/**
 * A service whose results are equal whatever the history, so that only their positions tell replies
 * apart.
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
