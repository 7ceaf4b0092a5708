package dev.tagma.internal.sim.script;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * A service for testing parallel execution. Each command is a name, increments the count for that
 * name, and declares that key as its footprint. The service records how many commands ran at once,
 * and how many footprints it was asked for.
 */
public final class TallyService implements Service {
  public final AtomicInteger mostAtOnce = new AtomicInteger();
  public final AtomicInteger footprints = new AtomicInteger();

  private final AtomicInteger running = new AtomicInteger();
  private final long sleepNanos;

  public TallyService(Duration sleep) {
    sleepNanos = sleep.toNanos();
  }

  @Override
  public Bytes execute(Bytes name, Transaction tx) {
    mostAtOnce.accumulateAndGet(running.incrementAndGet(), Math::max);
    LockSupport.parkNanos(sleepNanos);
    running.decrementAndGet();
    tx.put(name, Bytes.utf8(Long.toString(Long.parseLong(query(name, tx).toUtf8()) + 1)));
    return query(name, tx);
  }

  @Override
  public Bytes query(Bytes name, State state) {
    return state.get(name).orElse(Bytes.utf8("0"));
  }

  @Override
  public Footprint footprint(Bytes name) {
    footprints.incrementAndGet();
    return Footprint.nothing().writing(name);
  }
}
