package dev.tagma.internal.execution.machine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.engine.ShuffledWorkers;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.stage.ThreadWorkers;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Tests parallel execution, mostly by comparing a state machine that has workers with one that has
 * none, on the same random slots, rollbacks and checkpoints.
 */
class ParallelExecutionTest {
  private static final SimKeys KEYS = new SimKeys(
      ProtocolKind.ZYZZYVA,
      1,
      0,
      new CheckpointInterval(3, CheckpointInterval.MAX_BYTES),
      UsigForm.HMAC);
  private static final List<ClientId> CLIENTS =
      List.of(SimKeys.WRITERS.get(0), SimKeys.WRITERS.get(1), SimKeys.READER);

  private final Deque<SlotExecutor.QueuedSlot> queue = new ArrayDeque<>();
  private int earlyRunsUsed;
  private int serialReruns;

  /**
   * A state machine with its own store, which collects its replies, and stores a checkpoint only
   * when it must.
   */
  private final class TestReplica {
    final OrderedStore store = new MemoryStore(new CrashPoint());
    final StoredState stored = StoredState.open(store, KEYS.cluster());
    final Map<Long, List<SlotExecutor.EnvelopeOutcome>> replies = new TreeMap<>();
    final NavigableMap<Long, Runnable> checkpoints = new TreeMap<>();
    final StateMachine machine;

    TestReplica(Service service, Workers workers) {
      machine = new StateMachine(
          KEYS.cluster(),
          SimKeys.SCHEME,
          service,
          new LayeredState(store),
          stored.checkpoint(),
          (header, outcome) ->
              replies.computeIfAbsent(outcome.slot(), slot -> new ArrayList<>()).add(outcome),
          new Parallelism(workers, queue, ParallelExecutionTest.this::countEarlyRun),
          Clock.SYSTEM);
    }

    void execute(SlotExecutor.QueuedSlot slot) {
      machine
          .execute(slot.history(), slot.batch().get(), SlotDirectives.NONE)
          .ifPresent(writes -> checkpoints.put(slot.number(), () -> {
            stored.store(stored.computeNext(slot.number(), slot.history(), writes));
            machine.onCheckpointStored(slot.number());
          }));
      if (machine.mustWaitForCheckpoint()) {
        checkpoints.pollFirstEntry().getValue().run();
      }
    }

    void rollBackTo(long slot) {
      if (slot < machine.slot()) {
        machine.rollBackTo(slot);
        checkpoints.tailMap(slot, false).clear();
      }
    }
  }

  @Test
  void resultsAndStateMatchSerialExecutionEvenWithWrongFootprints() {
    for (long seed = 1; seed <= 100; seed++) {
      compare(seed, true, new ShuffledWorkers(2 + (int) seed % 7, new SplittableRandom(seed)));
    }
    assertThat(List.of(earlyRunsUsed, serialReruns)).allMatch(count -> count > 1_000);
  }

  @Test
  void resultsAndStateMatchSerialExecutionOnRealThreads() {
    try (ThreadWorkers threads = new ThreadWorkers("test", 8)) {
      for (long seed = 101; seed <= 130; seed++) {
        compare(seed, true, new Workers() {
          @Override
          public int count() {
            return threads.count();
          }

          @Override
          public void runAll(List<Job> ready) {
            threads.runAll(ready);
          }
        });
      }
    }
    assertThat(earlyRunsUsed).isGreaterThan(1_000);
  }

  @Test
  void withCorrectFootprintsAndNoRollbackNoCommandRunsTwice() {
    for (long seed = 1; seed <= 30; seed++) {
      compare(seed, false, new ShuffledWorkers(4, new SplittableRandom(seed)));
    }
    assertThat(earlyRunsUsed).isGreaterThan(1_000);
    assertThat(serialReruns).isZero();
  }

  @Test
  void commandsThatAllConflictRunSeriallyAndLargeResultsLimitEarlyRuns() {
    AtomicInteger runs = new AtomicInteger();
    TestReplica replica = new TestReplica(
        new Service() {
          @Override
          public Bytes execute(Bytes command, Transaction tx) {
            runs.incrementAndGet();
            return Bytes.of(new byte[command.isEmpty() ? 0 : Limits.PAYLOAD_BYTES]);
          }

          @Override
          public Bytes query(Bytes query, State state) {
            return query;
          }

          @Override
          public Footprint footprint(Bytes command) {
            return command.isEmpty() ? Footprint.nothing().writing(command) : Footprint.nothing();
          }
        },
        new ShuffledWorkers(64, new SplittableRandom(1)));

    replica.execute(slot(
        1,
        replica.machine.history(),
        0,
        List.of(
            TestStateMachine.envelope(0, 0, Collections.nCopies(100, "").toArray(String[]::new)))));
    assertThat(earlyRunsUsed + serialReruns).isZero();
    assertThat(runs.getAndSet(0)).isEqualTo(100);

    replica.execute(slot(
        2,
        replica.machine.history(),
        0,
        List.of(TestStateMachine.envelope(
            100, 100, Collections.nCopies(1_000, "large").toArray(String[]::new)))));
    assertThat(runs.get())
        .as("32 MiB of early runs, and perhaps one serial run")
        .isBetween(8, 9);
  }

  @Test
  void aCommandDoesNotRunEarlyIfItsPredecessorHasLeftItsFootprint() {
    Bytes key = Bytes.utf8("key");
    List<Optional<Bytes>> seen = new ArrayList<>();
    TestReplica replica = replicaWith(
        (command, tx) -> {
          if (command.equals("write")) {
            tx.put(key, tx.get(Bytes.utf8("undeclared")).orElse(key));
          } else if (command.equals("read")) {
            seen.add(tx.get(key));
          }
        },
        command -> command.isEmpty() ? Footprint.nothing() : Footprint.nothing().writing(key));

    replica.execute(slot(
        1,
        replica.machine.history(),
        0,
        List.of(TestStateMachine.envelope(0, 0, "write", "read", ""))));

    assertThat(earlyRunsUsed).isOne();
    assertThat(seen).containsExactly(Optional.of(key));
  }

  @Test
  void theLookaheadEntersOnlyAFewLargeQueuedBatches() {
    AtomicInteger runs = new AtomicInteger();
    TestReplica replica =
        replicaWith((command, tx) -> runs.incrementAndGet(), command -> Footprint.nothing());
    String large = "x".repeat(Limits.PAYLOAD_BYTES);
    for (int i = 0; i < 10; i++) {
      queue.add(slot(
          i + 1, replica.machine.history(), 0, List.of(TestStateMachine.envelope(i, i, large))));
    }

    replica.execute(queue.remove());

    assertThat(runs).as("the slot's own command, and 16 MiB of queued batches").hasValue(5);
  }

  @Test
  void aGraphAcceptsOnlyAFewLargeFootprints() {
    AtomicInteger askedBeforeFirstRun = new AtomicInteger();
    Footprint large = Footprint.nothing().reading(Bytes.of(new byte[1 << 20]));
    AtomicInteger asked = new AtomicInteger();
    TestReplica replica =
        replicaWith((command, tx) -> askedBeforeFirstRun.compareAndSet(0, asked.get()), command -> {
          asked.incrementAndGet();
          return large;
        });

    replica.execute(slot(
        1,
        replica.machine.history(),
        0,
        List.of(
            TestStateMachine.envelope(0, 0, Collections.nCopies(100, "").toArray(String[]::new)))));

    assertThat(askedBeforeFirstRun)
        .as("the footprints asked for before the first run")
        .hasValue(5);
  }

  private TestReplica replicaWith(
      BiConsumer<String, Transaction> action, Function<String, Footprint> footprints) {
    return new TestReplica(
        new Service() {
          @Override
          public Bytes execute(Bytes command, Transaction tx) {
            action.accept(command.toUtf8(), tx);
            return Bytes.EMPTY;
          }

          @Override
          public Bytes query(Bytes query, State state) {
            return query;
          }

          @Override
          public Footprint footprint(Bytes command) {
            return footprints.apply(command.toUtf8());
          }
        },
        new ShuffledWorkers(64, new SplittableRandom(1)));
  }

  private void countEarlyRun(boolean wasUsed) {
    earlyRunsUsed += wasUsed ? 1 : 0;
    serialReruns += wasUsed ? 0 : 1;
  }

  /**
   * Runs the same random slots serially and in parallel, and asserts that the replies and the
   * stored checkpoints are equal.
   *
   * @param withFaults whether to include wrong footprints, very large results, replaced slots and
   *     rollbacks
   */
  private void compare(long seed, boolean withFaults, Workers workers) {
    SplittableRandom random = new SplittableRandom(seed);
    RandomProgramService service = new RandomProgramService(withFaults);
    TestReplica serial = new TestReplica(service, Workers.NONE);
    TestReplica parallel = new TestReplica(service, workers);
    Map<Long, Digest> histories = new HashMap<>(Map.of(0L, serial.machine.history()));
    for (int round = 0; round < 12; round++) {
      Map<ClientId, Long> nextNumbers = new HashMap<>();
      CLIENTS.forEach(
          client -> nextNumbers.put(client, nextOperationNumber(serial.machine, client)));
      queue.clear();
      for (int more = random.nextInt(1, 5); more > 0; more--) {
        long number = serial.machine.slot() + queue.size() + 1;
        queue.add(slot(
            number,
            histories.get(number - 1),
            random.nextInt(1_000),
            envelopes(random, nextNumbers)));
        histories.put(number, queue.getLast().history());
      }
      // The slots that are left in the queue are replaced in the next round, and the state machine
      // is not told.
      for (int left = withFaults ? random.nextInt(queue.size()) : 0; queue.size() > left; ) {
        SlotExecutor.QueuedSlot next = queue.remove();
        serial.execute(next);
        parallel.execute(next);
      }
      if (withFaults && random.nextInt(3) == 0) {
        long slot = random.nextLong(serial.stored.checkpoint().slot(), serial.machine.slot() + 1);
        serial.rollBackTo(slot);
        parallel.rollBackTo(slot);
      }
    }
    assertThat(parallel.replies.equals(serial.replies))
        .as("the replies of seed %s are equal", seed)
        .isTrue();
    assertThat(parallel.stored.checkpoint())
        .as("seed %s", seed)
        .isEqualTo(serial.stored.checkpoint());
    assertThat(service.sawPartialWrites).as("seed %s", seed).isFalse();
  }

  /** Returns the number of the next operation in a client's session. */
  private static long nextOperationNumber(SlotExecutor machine, ClientId client) {
    long nextNumber = 0;
    while (machine.hasExecuted(
        new Envelope.Header(client, TestStateMachine.SESSION, nextNumber, 0))) {
      nextNumber++;
    }
    return nextNumber;
  }

  /**
   * Returns up to three random envelopes. Some are not next in their sessions, and some of their
   * operations are queries.
   */
  private static List<Envelope> envelopes(
      SplittableRandom random, Map<ClientId, Long> nextNumbers) {
    List<Envelope> envelopes = new ArrayList<>();
    for (int more = random.nextInt(4); more > 0; more--) {
      ClientId client = CLIENTS.get(random.nextInt(CLIENTS.size()));
      Operation[] operations = Stream.generate(() -> new Operation(
              random.nextInt(8) == 0 ? Operation.Kind.QUERY : Operation.Kind.COMMAND,
              Bytes.utf8("" + random.nextInt())))
          .limit(random.nextInt(1, 12))
          .toArray(Operation[]::new);
      long nextNumber = nextNumbers.get(client);
      long first = random.nextInt(8) == 0 ? random.nextLong(nextNumber + 3) : nextNumber;
      envelopes.add(
          TestStateMachine.envelope(client, TestStateMachine.SESSION, first, first, operations));
      nextNumbers.put(client, first == nextNumber ? nextNumber + operations.length : nextNumber);
    }
    return envelopes;
  }

  private static SlotExecutor.QueuedSlot slot(
      long number, Digest before, long time, List<Envelope> envelopes) {
    Batch batch = new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), envelopes);
    return new SlotExecutor.QueuedSlot(
        number, Position.extend(before, batch.digest()), () -> batch);
  }
}
