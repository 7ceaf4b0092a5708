package dev.tagma.internal.sim.engine;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.time.Clock;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;

/**
 * The event queue of a simulation, which is its only source of time and of randomness. Events that
 * are due at the same instant run in the order in which they were scheduled.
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

  /** The simulated time that the running event has spent on work so far. See {@link #spend}. */
  private long spentMicros;

  public Scheduler(long seed) {
    random = new SplittableRandom(seed);
  }

  public SplittableRandom random() {
    return random;
  }

  /** Returns true with the given probability. A probability of 0 draws no random number. */
  public boolean chance(double probability) {
    return probability > 0 && random.nextDouble() < probability;
  }

  public <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /**
   * Returns a random number close to the given one and not below 0, for use in a forged message.
   */
  public long perturb(long number) {
    return Math.max(0, number + pick(List.of(-3, -1, -1, 1, 1, 2)));
  }

  /**
   * Returns a position whose view, slot or history hash is falsified, for use in a forged message.
   */
  public Position perturb(Position real) {
    return switch (random.nextInt(20)) {
      case 0 -> new Position(real.view(), 1L << 60, real.history());
      case 1, 2, 3, 4, 5 -> new Position(perturb(real.view()), real.slot(), real.history());
      case 6, 7, 8 -> new Position(real.view(), real.slot(), Digest.of(real.encode()));
      default -> new Position(real.view(), perturb(real.slot()), real.history());
    };
  }

  public long micros() {
    return micros;
  }

  public long millis() {
    return micros / 1000;
  }

  /**
   * Makes the running event take simulated time. For the rest of the event the elapsed time is that
   * much later, and tasks that it posts to stages arrive that much later. Its own stage stays busy
   * for that long.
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

  /**
   * Runs an action every {@code millis}, plus a random delay of under 1 ms, until the condition is
   * first found false.
   */
  public void every(long millis, BooleanSupplier condition, Runnable action) {
    after(millis * 1000 + random.nextInt(1000), () -> {
      if (condition.getAsBoolean()) {
        action.run();
        every(millis, condition, action);
      }
    });
  }

  /**
   * Runs events until a condition holds. Returns false if it does not hold within
   * {@code limitMillis} of simulated time.
   */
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

  /**
   * Returns a clock for one machine, whose wall time is ahead of the true time by the current value
   * of {@code skewMillis}.
   */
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

      /** Returns half of the elapsed time, as if every thread had half of a core. */
      @Override
      public long threadCpuMicros() {
        return elapsedMicros() / 2;
      }
    };
  }
}
