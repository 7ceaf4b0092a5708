package dev.tagma.internal.sim;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.util.Clock;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;

/**
 * Simulated time, and the one source of randomness. Events of one instant run in the order given.
 */
public final class Scheduler {
  private record Event(long micros, long sequence, Runnable action) implements Comparable<Event> {
    @Override
    public int compareTo(Event other) {
      return micros == other.micros
          ? Long.compare(sequence, other.sequence)
          : Long.compare(micros, other.micros);
    }
  }

  private final Queue<Event> events = new PriorityQueue<>();
  private final SplittableRandom random;
  private long micros;
  private long sequence;

  /** The time that the running event has spent on work. */
  private long spentMicros;

  public Scheduler(long seed) {
    random = new SplittableRandom(seed);
  }

  public SplittableRandom random() {
    return random;
  }

  public boolean chance(double probability) {
    return probability > 0 && random.nextDouble() < probability;
  }

  public <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /** Returns a number near a true one, for a lie. */
  public long shift(long number) {
    return Math.max(0, number + pick(List.of(-3, -1, -1, 1, 1, 2)));
  }

  /** Returns a position that is wrong in one way. */
  public Position shift(Position real) {
    return switch (random.nextInt(20)) {
      case 0 -> new Position(real.view(), 1L << 60, real.history());
      case 1, 2, 3, 4, 5 -> new Position(shift(real.view()), real.slot(), real.history());
      case 6, 7, 8 -> new Position(real.view(), real.slot(), Digest.of(real.encode()));
      default -> new Position(real.view(), shift(real.slot()), real.history());
    };
  }

  public long micros() {
    return micros;
  }

  public long millis() {
    return micros / 1000;
  }

  /**
   * Has the running event take time. Its machine's clock moves on, its stage stays busy for so
   * long, and what it posts to other stages from now on comes that much later.
   */
  public void spend(long workMicros) {
    spentMicros += workMicros;
  }

  long spentMicros() {
    return spentMicros;
  }

  public void after(long delayMicros, Runnable action) {
    events.add(new Event(micros + delayMicros, sequence++, action));
  }

  /** Runs an action at intervals, for as long as a condition holds. */
  public void every(long millis, BooleanSupplier condition, Runnable action) {
    after(millis * 1000 + random.nextInt(1000), () -> {
      if (condition.getAsBoolean()) {
        action.run();
        every(millis, condition, action);
      }
    });
  }

  /** Runs events until a condition holds, and returns false if it does not within the time. */
  public boolean runUntil(BooleanSupplier condition, long limitMillis) {
    long deadline = micros + limitMillis * 1000;
    while (!condition.getAsBoolean()) {
      if (events.isEmpty() || events.element().micros() > deadline) {
        micros = deadline;
        return false;
      }
      Event event = events.remove();
      micros = event.micros();
      event.action().run();
      spentMicros = 0;
    }
    return true;
  }

  public void runFor(long millis) {
    runUntil(() -> false, millis);
  }

  /** Returns a machine's clock, which is ahead of true time by what {@code skewMillis} gives. */
  public Clock clock(LongSupplier skewMillis) {
    return new Clock() {
      @Override
      public long wallMillis() {
        return 1_700_000_000_000L + millis() + skewMillis.getAsLong();
      }

      @Override
      public long elapsedMillis() {
        return elapsedMicros() / 1000;
      }

      @Override
      public long elapsedMicros() {
        return micros + spentMicros;
      }

      /** Simulated work has half of a core. */
      @Override
      public long threadCpuMicros() {
        return elapsedMicros() / 2;
      }
    };
  }
}
