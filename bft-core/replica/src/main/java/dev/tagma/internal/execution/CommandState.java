package dev.tagma.internal.execution;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.state.EmptyRanges;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.View;
import dev.tagma.internal.state.Writes;
import java.time.Instant;
import java.util.Optional;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The state as one command sees it. Its writes are held here until it returns. */
final class CommandState extends RequestState implements Transaction {
  private final Supplier<Bytes> seed;
  private @Nullable Writes writes;
  private @Nullable EmptyRanges changed;
  private @Nullable Random random;
  private long writtenBytes;

  CommandState(View view, Caller caller, Instant time, Supplier<Bytes> seed, ExecutionRules rules) {
    super(view, caller, time, rules);
    this.seed = seed;
  }

  @Override
  public void put(Bytes key, Bytes value) {
    check("a value", value.size(), Limits.PAYLOAD_BYTES);
    write(key, Optional.of(value));
  }

  @Override
  public void delete(Bytes key) {
    write(key, Optional.empty());
  }

  @Override
  public Random random() {
    checkOpen();
    if (random == null) {
      random = new AgreedRandom(seed.get());
    }
    return random;
  }

  void forEachWrite(BiConsumer<Bytes, Optional<Bytes>> action) {
    if (writes != null) {
      writes.forEach(action);
    }
  }

  private void write(Bytes key, Optional<Bytes> value) {
    checkOpen();
    check("a key", key.size(), Limits.KEY_BYTES);
    long total = writtenBytes + Writes.cost(key, value);
    check("a command's total write", total, Limits.COMMAND_WRITE_BYTES);
    writtenBytes = total;
    forgetLastGet();
    addWork(key, value);
    if (writes == null) {
      writes = new Writes();
      changed = overlay(writes);
    }
    Bytes stored = Keyspace.SERVICE.key(key);
    writes.set(stored, value);
    if (value.isPresent()) {
      requireNonNull(changed).onPut(stored);
    }
  }

  private static void check(String what, long bytes, long limit) {
    if (bytes > limit) {
      throw new IllegalArgumentException(Limits.excess(what, bytes, limit));
    }
  }
}
