package dev.tagma.internal.execution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.Fuse;
import dev.tagma.internal.sim.MemoryStore;
import dev.tagma.internal.sim.ShuffledWorkers;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.stage.ThreadWorkers;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.util.Clock;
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
 * A machine with workers beside one without, on the same random slots, rollbacks and checkpoints.
 */
class ParallelExecutionTest {
  private static final SimKeys KEYS =
      new SimKeys(ProtocolKind.ZYZZYVA, 1, 0, new Cadence(3, Cadence.MAX_BYTES), UsigForm.HMAC);
  private static final List<ClientId> CLIENTS =
      List.of(SimKeys.WRITERS.get(0), SimKeys.WRITERS.get(1), SimKeys.READER);

  private final Deque<Machine.Slot> queue = new ArrayDeque<>();
  private int kept;
  private int repeated;

  private final class Side {
    final Store store = new MemoryStore(new Fuse());
    final StoredState stored = StoredState.open(store, KEYS.cluster());
    final Map<Long, List<Machine.Outcome>> replies = new TreeMap<>();
    final NavigableMap<Long, Runnable> checkpoints = new TreeMap<>();
    final StateMachine machine;

    Side(Service service, Workers workers) {
      machine = new StateMachine(
          KEYS.cluster(),
          service,
          new LayeredState(store),
          stored.snapshot(),
          (header, outcome) ->
              replies.computeIfAbsent(outcome.slot(), slot -> new ArrayList<>()).add(outcome),
          new Parallelism(workers, queue, ParallelExecutionTest.this::count),
          Clock.SYSTEM);
    }

    void execute(Machine.Slot slot) {
      machine
          .execute(slot.history(), slot.batch().get(), Directions.NONE)
          .ifPresent(writes -> checkpoints.put(slot.number(), () -> {
            stored.store(stored.prepare(slot.number(), slot.history(), writes));
            machine.onStored(slot.number());
          }));
      if (machine.isFull()) {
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
  void resultsAndStateAreThoseOfSerialExecutionWhateverTheFootprintsSay() {
    for (long seed = 1; seed <= 100; seed++) {
      compare(seed, true, new ShuffledWorkers(2 + (int) seed % 7, new SplittableRandom(seed)));
    }
    assertThat(List.of(kept, repeated)).allMatch(count -> count > 1_000);
  }

  @Test
  void theSameHoldsOnThreads() {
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
    assertThat(kept).isGreaterThan(1_000);
  }

  @Test
  void withTrueFootprintsAndNoRollbackNothingRunsTwice() {
    for (long seed = 1; seed <= 30; seed++) {
      compare(seed, false, new ShuffledWorkers(4, new SplittableRandom(seed)));
    }
    assertThat(kept).isGreaterThan(1_000);
    assertThat(repeated).isZero();
  }

  @Test
  void commandsThatAllConflictRunInTheirTurnsAndLargeOnesStopAWave() {
    AtomicInteger runs = new AtomicInteger();
    Side side = new Side(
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

    side.execute(slot(
        1,
        side.machine.history(),
        0,
        List.of(TestMachine.envelope(0, 0, Collections.nCopies(100, "").toArray(String[]::new)))));
    assertThat(kept + repeated).isZero();
    assertThat(runs.getAndSet(0)).isEqualTo(100);

    side.execute(slot(
        2,
        side.machine.history(),
        0,
        List.of(TestMachine.envelope(
            100, 100, Collections.nCopies(1_000, "large").toArray(String[]::new)))));
    assertThat(runs.get())
        .as("32 MiB ahead, and perhaps the one whose turn it is")
        .isBetween(8, 9);
  }

  @Test
  void noCommandRunsAheadOnWhatAStoppedOneHasFailedToWrite() {
    Bytes key = Bytes.utf8("key");
    List<Optional<Bytes>> seen = new ArrayList<>();
    Side side = sideOf(
        (command, tx) -> {
          if (command.equals("write")) {
            tx.put(key, tx.get(Bytes.utf8("undeclared")).orElse(key));
          } else if (command.equals("read")) {
            seen.add(tx.get(key));
          }
        },
        command -> command.isEmpty() ? Footprint.nothing() : Footprint.nothing().writing(key));

    side.execute(slot(
        1, side.machine.history(), 0, List.of(TestMachine.envelope(0, 0, "write", "read", ""))));

    assertThat(kept).isOne();
    assertThat(seen).containsExactly(Optional.of(key));
  }

  @Test
  void aWaveHoldsLittleOfLargeBatchesThatWait() {
    AtomicInteger runs = new AtomicInteger();
    Side side = sideOf((command, tx) -> runs.incrementAndGet(), command -> Footprint.nothing());
    String large = "x".repeat(Limits.PAYLOAD_BYTES);
    for (int i = 0; i < 10; i++) {
      queue.add(slot(i + 1, side.machine.history(), 0, List.of(TestMachine.envelope(i, i, large))));
    }

    side.execute(queue.remove());

    assertThat(runs).as("its own, and 16 MiB ahead").hasValue(5);
  }

  @Test
  void aWaveHoldsLittleOfLargeFootprints() {
    AtomicInteger planned = new AtomicInteger();
    Footprint large = Footprint.nothing().reading(Bytes.of(new byte[1 << 20]));
    AtomicInteger asked = new AtomicInteger();
    Side side = sideOf((command, tx) -> planned.compareAndSet(0, asked.get()), command -> {
      asked.incrementAndGet();
      return large;
    });

    side.execute(slot(
        1,
        side.machine.history(),
        0,
        List.of(TestMachine.envelope(0, 0, Collections.nCopies(100, "").toArray(String[]::new)))));

    assertThat(planned).as("the footprints asked for before the first run").hasValue(5);
  }

  private Side sideOf(
      BiConsumer<String, Transaction> action, Function<String, Footprint> footprints) {
    return new Side(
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

  private void count(boolean counted) {
    kept += counted ? 1 : 0;
    repeated += counted ? 0 : 1;
  }

  private void compare(long seed, boolean unruly, Workers workers) {
    SplittableRandom random = new SplittableRandom(seed);
    RandomPrograms service = new RandomPrograms(unruly);
    Side serial = new Side(service, Workers.NONE);
    Side parallel = new Side(service, workers);
    Map<Long, Digest> histories = new HashMap<>(Map.of(0L, serial.machine.history()));
    for (int round = 0; round < 12; round++) {
      Map<ClientId, Long> turns = new HashMap<>();
      CLIENTS.forEach(client -> turns.put(client, turnOf(serial.machine, client)));
      queue.clear();
      for (int more = random.nextInt(1, 5); more > 0; more--) {
        long number = serial.machine.slot() + queue.size() + 1;
        queue.add(slot(
            number, histories.get(number - 1), random.nextInt(1_000), envelopes(random, turns)));
        histories.put(number, queue.getLast().history());
      }
      // The slots that are left over are replaced without the machine's hearing of it.
      for (int left = unruly ? random.nextInt(queue.size()) : 0; queue.size() > left; ) {
        Machine.Slot next = queue.remove();
        serial.execute(next);
        parallel.execute(next);
      }
      if (unruly && random.nextInt(3) == 0) {
        long slot = random.nextLong(serial.stored.snapshot().slot(), serial.machine.slot() + 1);
        serial.rollBackTo(slot);
        parallel.rollBackTo(slot);
      }
    }
    assertThat(parallel.replies.equals(serial.replies))
        .as("the replies of seed %s are equal", seed)
        .isTrue();
    assertThat(parallel.stored.snapshot()).as("seed %s", seed).isEqualTo(serial.stored.snapshot());
    assertThat(service.sawHalfACommand).as("seed %s", seed).isFalse();
  }

  private static long turnOf(Machine machine, ClientId client) {
    long turn = 0;
    while (machine.hasRun(new Envelope.Header(client, TestMachine.SESSION, turn, 0))) {
      turn++;
    }
    return turn;
  }

  /** Some are out of turn, and some operations are queries. */
  private static List<Envelope> envelopes(SplittableRandom random, Map<ClientId, Long> turns) {
    List<Envelope> envelopes = new ArrayList<>();
    for (int more = random.nextInt(4); more > 0; more--) {
      ClientId client = CLIENTS.get(random.nextInt(CLIENTS.size()));
      Operation[] operations = Stream.generate(() -> new Operation(
              random.nextInt(8) == 0 ? Operation.Kind.QUERY : Operation.Kind.COMMAND,
              Bytes.utf8("" + random.nextInt())))
          .limit(random.nextInt(1, 12))
          .toArray(Operation[]::new);
      long turn = turns.get(client);
      long first = random.nextInt(8) == 0 ? random.nextLong(turn + 3) : turn;
      envelopes.add(TestMachine.envelope(client, TestMachine.SESSION, first, first, operations));
      turns.put(client, first == turn ? turn + operations.length : turn);
    }
    return envelopes;
  }

  private static Machine.Slot slot(
      long number, Digest before, long time, List<Envelope> envelopes) {
    Batch batch = new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), envelopes);
    return new Machine.Slot(number, Position.extend(before, batch.digest()), () -> batch);
  }
}
