package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.State;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.state.Cursor;
import dev.tagma.internal.state.EmptyRanges;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.View;
import dev.tagma.internal.state.Writes;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The state as one query sees it: the service's keys alone, and only during the call. */
class RequestState implements State {
  /** Ends a one-round query that asked for the time. */
  static final class NeedsOrder extends RuntimeException {
    NeedsOrder() {
      super("the query asked for the time, and is being ordered instead", null, false, false);
    }
  }

  private final Caller caller;
  private final @Nullable Instant time;
  private final ExecutionRules rules;
  private final Meter meter;
  private View view;
  private boolean closed;
  private long work;

  /** What its reads have used of the budget. */
  private long readBytes;

  /** The last get, since a service often checks a key and then reads it again to change it. */
  private @Nullable Bytes lastKey;

  private Optional<Bytes> lastValue = Optional.empty();

  /** What must end the request even if the service catches it. */
  private @Nullable Throwable interruption;

  /** Makes a request's state. A one-round query has no time. */
  RequestState(View view, Caller caller, @Nullable Instant time, ExecutionRules rules) {
    this.rules = rules;
    meter = new Meter(rules.budget());
    this.view = view;
    this.caller = caller;
    this.time = time;
  }

  @Override
  public final Optional<Bytes> get(Bytes key) {
    checkOpen();
    if (!key.equals(lastKey)) {
      Bytes stored = Keyspace.SERVICE.key(key);
      lastValue = read(() -> Optional.ofNullable(view.get(stored)));
      lastKey = key;
      chargeRead(rules.countsAllWork() ? Work.GET : 0);
    }
    chargeRead(Writes.cost(key, lastValue));
    return lastValue;
  }

  @Override
  public final Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    Bytes storedPrefix = Keyspace.SERVICE.key(prefix);
    Bytes storedFrom = Keyspace.SERVICE.key(from);
    return () -> {
      chargeRead(rules.countsAllWork() ? Work.SCAN : 0);
      return new Cursor(storedPrefix, storedFrom, this::first, Keyspace::name);
    };
  }

  @Override
  public final Instant time() {
    checkOpen();
    if (time == null) {
      NeedsOrder needsOrder = new NeedsOrder();
      interruption = interruption == null ? needsOrder : interruption;
      throw needsOrder;
    }
    return time;
  }

  @Override
  public final Caller client() {
    return caller;
  }

  /** Returns the cost of all that the request read and wrote. It is the same on every replica. */
  final long work() {
    return work;
  }

  final void addWork(Bytes key, Optional<Bytes> value) {
    work += Writes.cost(key, value);
  }

  /** Must be called for each write. */
  final void forgetLastGet() {
    lastKey = null;
  }

  /** Makes later reads see some writes. Each key that they gain must be shown to the result. */
  final EmptyRanges overlay(Writes writes) {
    EmptyRanges changed = new EmptyRanges(writes.over(view));
    view = changed;
    return changed;
  }

  final ExecutionRules rules() {
    return rules;
  }

  final Meter meter() {
    return meter;
  }

  /** Returns the stack overflow or the lack of memory that a read has met, if it has. */
  final Optional<Throwable> jvmError() {
    return Optional.ofNullable(interruption).filter(VirtualMachineError.class::isInstance);
  }

  /**
   * Ends the request from another thread. It waits for a read that is under way, so the service
   * cannot reach the replica's state once this has returned.
   */
  final synchronized void cancel() {
    closed = true;
    meter.cancel();
  }

  final boolean isInterrupted() {
    return interruption != null;
  }

  final void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the state was used after its request had ended");
    }
  }

  final void close() {
    closed = true;
  }

  /** Throws what the service may have caught, but had no right to. */
  final void rethrowInterruption() {
    if (interruption instanceof Error error) {
      throw error;
    }
    if (interruption instanceof RuntimeException exception) {
      throw exception;
    }
  }

  private void chargeRead(long cost) {
    work += cost;
    readBytes += cost;
    if (readBytes > rules.budget().readBytes()) {
      meter.exhaust(
          "the call read more than " + rules.budget().readBytes() + " bytes (call-read-bytes)");
    }
  }

  private Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    Optional<Map.Entry<Bytes, Bytes>> entry =
        read(() -> Optional.ofNullable(view.first(from, end)));
    chargeRead(Writes.cost(from, entry.map(Map.Entry::getValue))
        + (rules.countsAllWork() ? Work.SCAN_STEP : 0));
    return entry.orElse(null);
  }

  private synchronized <T> T read(Supplier<T> read) {
    checkOpen();
    try {
      return read.get();
    } catch (RuntimeException | Error failure) {
      // A failure of this replica's disk or memory must never become a result.
      interruption = failure;
      throw failure;
    }
  }
}
