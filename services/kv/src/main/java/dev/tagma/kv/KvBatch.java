package dev.tagma.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.KvStep;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * A set of writes that take effect atomically if all the batch's conditions hold, and otherwise not
 * at all. All conditions are evaluated before any write, and the writes are made in the order in
 * which they were added. A batch may have up to 10,000 conditions and writes, and up to 4 MiB. It
 * is not thread-safe.
 *
 * <pre>{@code
 * kv.apply(new KvBatch().expect(ticket, FREE).put(ticket, name).increment(sold, 1));
 * }</pre>
 */
public final class KvBatch {
  private final List<KvStep> steps = new ArrayList<>();

  /** Makes an empty batch. */
  public KvBatch() {}

  /** Adds the condition that a key has the given value. */
  public KvBatch expect(Bytes key, Bytes value) {
    return add(new KvStep(KvStep.Kind.CHECK, key, Optional.of(value), 0));
  }

  /** Adds the condition that a key has no value. */
  public KvBatch expectAbsent(Bytes key) {
    return add(KvStep.of(KvStep.Kind.CHECK, key, 0));
  }

  /** Adds a write like {@link KvClient#put(Bytes, Bytes)}. */
  public KvBatch put(Bytes key, Bytes value) {
    return add(new KvStep(KvStep.Kind.PUT, key, Optional.of(value), 0));
  }

  /** Adds a write like {@link KvClient#put(Bytes, Bytes, Duration)}. */
  public KvBatch put(Bytes key, Bytes value, Duration timeToLive) {
    return add(
        new KvStep(KvStep.Kind.PUT, key, Optional.of(value), KvStep.timeToLiveMillis(timeToLive)));
  }

  /** Adds a write like {@link KvClient#delete}. */
  public KvBatch delete(Bytes key) {
    return add(KvStep.of(KvStep.Kind.DELETE, key, 0));
  }

  /**
   * Adds a write like {@link KvClient#increment}. If the increment fails, the whole batch fails.
   */
  public KvBatch increment(Bytes key, long amount) {
    return add(KvStep.of(KvStep.Kind.INCREMENT, key, amount));
  }

  List<KvStep> steps() {
    return steps;
  }

  private KvBatch add(KvStep step) {
    steps.add(step);
    return this;
  }
}
