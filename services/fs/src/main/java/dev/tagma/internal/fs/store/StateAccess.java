package dev.tagma.internal.fs.store;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Access to the replicated state for code that both commands and queries use. A command can read
 * and write through it, and a query can only read.
 */
public final class StateAccess {
  final State state;

  /** The command's transaction, or null in a query. */
  private final @Nullable Transaction tx;

  private boolean written;

  public StateAccess(State state, @Nullable Transaction tx) {
    this.state = state;
    this.tx = tx;
  }

  /** Returns whether this call has written or deleted any key. */
  boolean hasWritten() {
    return written;
  }

  boolean isWritable() {
    return tx != null;
  }

  Optional<XdrReader> read(Bytes key) {
    return state.get(key).map(XdrReader::new);
  }

  void put(Bytes key, Bytes value) {
    written = true;
    transaction().put(key, value);
  }

  void put(Bytes key, XdrWriter value) {
    put(key, value.toBytes());
  }

  void delete(Bytes key) {
    written = true;
    transaction().delete(key);
  }

  /** Returns a random number that is equal on all replicas. Only a command may call this. */
  long random() {
    return transaction().random().nextLong();
  }

  private Transaction transaction() {
    return requireNonNull(tx, "a query cannot write");
  }
}
