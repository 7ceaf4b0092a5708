package dev.tagma.internal.fs;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The state, for code that commands and queries share. */
final class Table {
  final State state;

  private final @Nullable Transaction tx;
  private boolean written;

  Table(State state, @Nullable Transaction tx) {
    this.state = state;
    this.tx = tx;
  }

  boolean isWritten() {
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

  long random() {
    return transaction().random().nextLong();
  }

  private Transaction transaction() {
    return requireNonNull(tx, "a query cannot write");
  }
}
