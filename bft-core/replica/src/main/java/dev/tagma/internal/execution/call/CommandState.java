package dev.tagma.internal.execution.call;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.state.EmptyRangeCache;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.ReadableState;
import dev.tagma.internal.store.Writes;
import java.time.Instant;
import java.util.Optional;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The state as one command sees it. The command's writes are buffered here, where its own reads see
 * them, and are applied only if it succeeds.
 */
final class CommandState extends CallState implements Transaction {
  private final Supplier<Bytes> seed;
  private @Nullable Writes writes;
  /**
   * The view that lays {@code writes} over the state. It caches ranges that scans found empty, so
   * it must be told of every put. Null until the first write.
   */
  private @Nullable EmptyRangeCache emptyRanges;

  private @Nullable Random random;
  private long writtenBytes;
  private long deletedBytes;

  CommandState(
      ReadableState source,
      Caller caller,
      Instant time,
      Supplier<Bytes> seed,
      ExecutionRules rules) {
    super(source, caller, time, rules);
    this.seed = seed;
  }

  @Override
  public void put(Bytes key, Bytes value) {
    checkLimit("a value", value.size(), Limits.PAYLOAD_BYTES);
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

  /** Returns the size of the values that the command has deleted straight after reading them. */
  long deletedBytes() {
    return deletedBytes;
  }

  void forEachWrite(BiConsumer<Bytes, Optional<Bytes>> action) {
    if (writes != null) {
      writes.forEach(action);
    }
  }

  private void write(Bytes key, Optional<Bytes> value) {
    checkOpen();
    checkLimit("a key", key.size(), Limits.KEY_BYTES);
    long total = writtenBytes + Writes.cost(key, value);
    checkLimit("a command's total write", total, Limits.COMMAND_WRITE_BYTES);
    writtenBytes = total;
    invalidateLastGet();
    addWork(key, value);
    if (writes == null) {
      writes = new Writes();
      emptyRanges = overlay(writes);
    }
    Bytes stored = Keyspace.SERVICE.key(key);
    writes.set(stored, value);
    if (value.isPresent()) {
      requireNonNull(emptyRanges).onPut(stored);
    } else {
      deletedBytes += takeSizeIfLastFound(stored);
    }
  }

  private static void checkLimit(String what, long bytes, long limit) {
    if (bytes > limit) {
      throw new IllegalArgumentException(Limits.overLimitMessage(what, bytes, limit));
    }
  }
}
