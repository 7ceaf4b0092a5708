package dev.tagma.internal.execution.call;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.builtin.BuiltInState;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.state.EmptyRangeCache;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.PrefixIterator;
import dev.tagma.internal.store.ReadableState;
import dev.tagma.internal.store.Writes;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The state as one call of the service sees it: only the service's own keys, and only until the
 * call ends. It counts what the call reads. A query gets this class itself, and a command gets a
 * {@link CommandState}.
 */
public class CallState implements BuiltInState {
  /**
   * Ends a query of a one-round read that has asked for the agreed time, so that the client has it
   * ordered instead.
   */
  public static final class NeedsOrderingException extends RuntimeException {
    NeedsOrderingException() {
      super("the query asked for the time, and is being ordered instead", null, false, false);
    }
  }

  private final Caller caller;
  private final @Nullable Instant time;
  private final ExecutionRules rules;
  private final Meter meter;
  private ReadableState source;
  private boolean closed;
  private long work;

  /** How much the call has read, which counts against the budget's {@code call-read-bytes}. */
  private long readBytes;

  /**
   * The key of the last get, whose value is cached in {@code lastValue}. A service often checks a
   * key, and then reads it again to change it.
   */
  private @Nullable Bytes lastKey;

  private Optional<Bytes> lastValue = Optional.empty();

  /** The store's key and the value's size of the last entry that a get or a scan found. */
  private @Nullable Bytes lastFoundKey;

  private int lastFoundBytes;

  /**
   * What a failed read or {@link #time()} threw, or null. The call must not yield a result after
   * that, even if the service catches the exception.
   */
  private @Nullable Throwable pendingFailure;

  /**
   * Creates the state for one call.
   *
   * @param time the agreed time, or null for a query of a one-round read
   */
  public CallState(
      ReadableState source, Caller caller, @Nullable Instant time, ExecutionRules rules) {
    this.rules = rules;
    meter = new Meter(rules.budget());
    this.source = source;
    this.caller = caller;
    this.time = time;
  }

  @Override
  public final Optional<Bytes> get(Bytes key) {
    checkOpen();
    if (!key.equals(lastKey)) {
      Bytes stored = Keyspace.SERVICE.key(key);
      lastValue = read(() -> Optional.ofNullable(source.get(stored)));
      lastKey = key;
      if (lastValue.isPresent()) {
        recordFound(stored, lastValue.get());
      }
      chargeRead(rules.countsAllWork() ? WorkCosts.GET : 0);
    }
    chargeRead(Writes.cost(key, lastValue));
    return lastValue;
  }

  @Override
  public final boolean contains(Bytes key) {
    Bytes stored = Keyspace.SERVICE.key(key);
    boolean exists = read(() -> source.contains(stored));
    chargeRead(WorkCosts.GET + Writes.cost(key, Optional.empty()));
    return exists;
  }

  @Override
  public final Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    Bytes storedPrefix = Keyspace.SERVICE.key(prefix);
    Bytes storedFrom = Keyspace.SERVICE.key(from);
    return () -> {
      chargeRead(rules.countsAllWork() ? WorkCosts.SCAN : 0);
      return new PrefixIterator(storedPrefix, storedFrom, this::first, Keyspace::stripPrefix);
    };
  }

  @Override
  public final Instant time() {
    checkOpen();
    if (time == null) {
      NeedsOrderingException needsOrdering = new NeedsOrderingException();
      pendingFailure = pendingFailure == null ? needsOrdering : pendingFailure;
      throw needsOrdering;
    }
    return time;
  }

  @Override
  public final Caller client() {
    return caller;
  }

  /**
   * Returns the work of all that the call has read and written. It is the same on every replica.
   */
  final long work() {
    return work;
  }

  /** Counts a write as work. */
  final void addWork(Bytes key, Optional<Bytes> value) {
    work += Writes.cost(key, value);
  }

  /**
   * Returns the size of a key's value if that is the last value that the call has found, and
   * otherwise 0. A second call for the key returns 0.
   */
  final int takeSizeIfLastFound(Bytes storedKey) {
    if (!storedKey.equals(lastFoundKey)) {
      return 0;
    }
    lastFoundKey = null;
    return lastFoundBytes;
  }

  /**
   * Drops the cached result of the last get. It must be called for each write, or a later get could
   * return the old value.
   */
  final void invalidateLastGet() {
    lastKey = null;
  }

  /**
   * Lays a command's buffered writes over the state, so that later reads see them. The caller must
   * report each key that it puts into {@code writes} to {@link EmptyRangeCache#onPut} of the
   * returned view, or a scan could miss that key.
   */
  final EmptyRangeCache overlay(Writes writes) {
    EmptyRangeCache overlaid = new EmptyRangeCache(writes.over(source));
    source = overlaid;
    return overlaid;
  }

  @Override
  public final ExecutionRules rules() {
    return rules;
  }

  final Meter meter() {
    return meter;
  }

  /**
   * Returns the {@link VirtualMachineError}, such as a stack overflow or a lack of memory, that a
   * read of the state has thrown, if any.
   */
  final Optional<Throwable> jvmError() {
    return Optional.ofNullable(pendingFailure).filter(VirtualMachineError.class::isInstance);
  }

  /**
   * Ends the call from another thread. It waits for a read that is under way, so once this method
   * has returned, the service can no longer reach the replica's state.
   */
  final synchronized void cancel() {
    closed = true;
    meter.cancel();
  }

  public final boolean hasPendingFailure() {
    return pendingFailure != null;
  }

  final void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the state was used after its request had ended");
    }
  }

  final void close() {
    closed = true;
  }

  /**
   * Throws again what a failed read or {@link #time()} threw during the call, in case the service
   * has caught it.
   */
  final void rethrowPendingFailure() {
    if (pendingFailure instanceof Error error) {
      throw error;
    }
    if (pendingFailure instanceof RuntimeException exception) {
      throw exception;
    }
  }

  /**
   * Counts a read as work and against the call budget, and stops the call if the budget is used up.
   */
  private void chargeRead(long cost) {
    work += cost;
    readBytes += cost;
    if (readBytes > rules.budget().readBytes()) {
      meter.stopForLimit(
          "the call read more than " + rules.budget().readBytes() + " bytes (call-read-bytes)");
    }
  }

  private Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    Optional<Map.Entry<Bytes, Bytes>> entry =
        read(() -> Optional.ofNullable(source.first(from, end)));
    chargeRead(Writes.cost(from, entry.map(Map.Entry::getValue))
        + (rules.countsAllWork() ? WorkCosts.SCAN_STEP : 0));
    entry.ifPresent(found -> recordFound(found.getKey(), found.getValue()));
    return entry.orElse(null);
  }

  private void recordFound(Bytes storedKey, Bytes value) {
    lastFoundKey = storedKey;
    lastFoundBytes = value.size();
  }

  private synchronized <T> T read(Supplier<T> read) {
    checkOpen();
    try {
      return read.get();
    } catch (RuntimeException | Error failure) {
      // Remember the failure, since the service may catch it. A failure of this replica's disk or
      // memory must never become a result.
      pendingFailure = failure;
      throw failure;
    }
  }
}
