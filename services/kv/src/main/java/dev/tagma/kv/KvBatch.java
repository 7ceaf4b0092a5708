package dev.tagma.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.Step;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Writes that take effect together, if all the batch's conditions hold, and else not at all.
 * Conditions are judged before any write, and writes are made in their order. A batch has up to
 * 10,000 steps and 4 MiB. It is not thread-safe.
 *
 * <pre>{@code
 * kv.apply(new KvBatch().expect(seat, FREE).put(seat, name).increment(sold, 1));
 * }</pre>
 */
public final class KvBatch {
  private final List<Step> steps = new ArrayList<>();

  /** Makes an empty batch. */
  public KvBatch() {}

  /** Adds the condition that a key has a value. */
  public KvBatch expect(Bytes key, Bytes value) {
    return add(new Step(Step.Kind.CHECK, key, Optional.of(value), 0));
  }

  /** Adds the condition that a key has no value. */
  public KvBatch expectAbsent(Bytes key) {
    return add(Step.of(Step.Kind.CHECK, key, 0));
  }

  /** Adds a write like {@link KvClient#put(Bytes, Bytes)}. */
  public KvBatch put(Bytes key, Bytes value) {
    return add(new Step(Step.Kind.PUT, key, Optional.of(value), 0));
  }

  /** Adds a write like {@link KvClient#put(Bytes, Bytes, Duration)}. */
  public KvBatch put(Bytes key, Bytes value, Duration timeToLive) {
    return add(new Step(Step.Kind.PUT, key, Optional.of(value), Step.millis(timeToLive)));
  }

  /** Adds a write like {@link KvClient#delete}. */
  public KvBatch delete(Bytes key) {
    return add(Step.of(Step.Kind.DELETE, key, 0));
  }

  /** Adds a write like {@link KvClient#increment}. If that fails, the whole batch does. */
  public KvBatch increment(Bytes key, long amount) {
    return add(Step.of(Step.Kind.INCREMENT, key, amount));
  }

  List<Step> steps() {
    return steps;
  }

  private KvBatch add(Step step) {
    steps.add(step);
    return this;
  }
}
