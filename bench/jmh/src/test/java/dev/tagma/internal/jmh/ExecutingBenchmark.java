package dev.tagma.internal.jmh;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.execution.machine.StateMachine;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.stage.ThreadWorkers;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.rocks.RocksStore;
import dev.tagma.internal.time.Clock;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Warmup;

/**
 * A benchmark of the time that the state machine takes per command, with one worker thread and with
 * many.
 */
@Warmup(iterations = 2, time = 2)
public class ExecutingBenchmark extends ClusterFolderBenchmark {
  private static final int COMMANDS = 128;

  /**
   * The kinds of command to measure. Each command does the work that its name says, and then writes
   * one key. Independent commands write different keys, and all others write the same key.
   * Undeclared commands give no precise footprint.
   */
  public enum Kind {
    SLEEP_20_MS_INDEPENDENT,
    SPIN_200_US_CONFLICTING,
    SPIN_200_US_UNDECLARED,
    QUICK_CONFLICTING;

    void work() {
      long start = System.nanoTime();
      if (this == SLEEP_20_MS_INDEPENDENT) {
        LockSupport.parkNanos(20_000_000);
      }
      while (this != QUICK_CONFLICTING && System.nanoTime() - start < 200_000) {
        Thread.onSpinWait();
      }
    }
  }

  @Param
  public Kind commands;

  @Param({"1", "128"})
  public int workers;

  private StateMachine machine;
  private Batch batch;

  @Override
  List<AutoCloseable> open() {
    RocksStore store = new RocksStore(folder.resolve("state"));
    ThreadWorkers threads = new ThreadWorkers("work", workers);
    machine = new StateMachine(
        cluster,
        Ed25519Signatures.fastest(),
        new WorkThenWriteService(),
        new LayeredState(store),
        StoredState.open(store, cluster).checkpoint(),
        (header, outcome) -> {},
        new Parallelism(workers == 1 ? Workers.NONE : threads, List.of(), kept -> {}),
        Clock.SYSTEM);
    batch = batch(envelope(IntStream.range(0, COMMANDS)
        .mapToObj(i -> Bytes.utf8("key " + (commands == Kind.SLEEP_20_MS_INDEPENDENT ? i : 0)))));
    return List.of(threads, store);
  }

  /** Executes one batch. Rolling back first lets the same batch run in every invocation. */
  @Benchmark
  @OperationsPerInvocation(COMMANDS)
  public void execute() {
    machine.rollBackTo(0);
    machine.execute(batch.digest(), batch, SlotDirectives.NONE);
  }

  private final class WorkThenWriteService implements Service {
    @Override
    public Bytes execute(Bytes key, Transaction tx) {
      commands.work();
      tx.put(key, key);
      return key;
    }

    @Override
    public Bytes query(Bytes key, State state) {
      return key;
    }

    @Override
    public Footprint footprint(Bytes key) {
      return commands == Kind.SPIN_200_US_UNDECLARED
          ? Footprint.everything()
          : Footprint.nothing().writing(key);
    }
  }
}
