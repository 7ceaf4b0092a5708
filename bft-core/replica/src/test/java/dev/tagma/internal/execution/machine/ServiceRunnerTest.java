package dev.tagma.internal.execution.machine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StoreWrite;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Tests what a service's call can see and do, and how its failures become results. */
class ServiceRunnerTest {
  private static final Bytes KEY = Bytes.utf8("key");

  @Test
  void anExceptionDiscardsOnlyItsOwnCommandsWrites() {
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
      tx.put(command, command);
      if (command.toUtf8().equals("bad")) {
        throw new IllegalStateException("no\nway");
      }
      return command;
    });

    assertThat(machine.run("a", "bad", "b"))
        .containsExactly("a", "java.lang.IllegalStateException: no\\x0away", "b");
    assertThat(machine.answer("a", "bad", "b")).containsExactly("a", "", "b");
  }

  @Test
  void textThatTheJvmOrTheJdkWroteIsLeftOutOfAReply() {
    assertThat(failureOf(tx -> new HashMap<Bytes, Bytes>().get(KEY).size()))
        .isEqualTo("java.lang.NullPointerException");
    assertThat(failureOf(tx -> Integer.parseInt("x"))).isEqualTo("java.lang.NumberFormatException");
    assertThat(failureOf(tx -> {
          try {
            return Integer.parseInt("x");
          } catch (NumberFormatException e) {
            throw new IllegalStateException(e);
          }
        }))
        .isEqualTo("java.lang.IllegalStateException");
  }

  @Test
  void aCommandThatExceedsASizeLimitFailsAndNamesTheLimit() {
    Bytes largest = Bytes.of(new byte[Limits.PAYLOAD_BYTES]);
    Bytes tooLarge = largest.concat(Bytes.utf8("x"));

    assertThat(failureOf(tx -> put(tx, Bytes.of(new byte[Limits.KEY_BYTES + 1]), KEY)))
        .contains("a key of 8193 bytes is over the limit of 8192");
    assertThat(failureOf(tx -> put(tx, KEY, tooLarge))).contains("a value of 4194305 bytes");
    assertThat(failureOf(
            tx -> IntStream.range(0, 4).map(i -> put(tx, KEY, largest)).sum()))
        .contains("a command's total write");
    TestStateMachine machine = new TestStateMachine(
        (command, tx) -> put(tx, KEY, KEY) == 0 && command.isEmpty() ? null : tooLarge);
    assertThat(machine.run("large", ""))
        .containsExactly(
            "a result of 4194305 bytes is over the limit of 4194304 bytes",
            "the service returned null");
    assertThat(machine.answer("key")).containsExactly("");
  }

  @Test
  void anErrorOfTheJvmGivesNoResultEvenIfItIsWrapped() {
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
      throw new IllegalStateException(new OutOfMemoryError());
    });

    assertThat(machine.executeUntilStop(TestStateMachine.envelope(0, 0, "a")).describe())
        .isEqualTo(
            "operation 1:0:0 of client 'a' in slot 1: it ended in java.lang.OutOfMemoryError");
  }

  @Test
  void aFailureOfTheStoreStopsTheReplicaEvenIfTheServiceCatchesIt() {
    AtomicBoolean failing = new AtomicBoolean();
    TestStateMachine machine = new TestStateMachine(
        (command, tx) -> {
          failing.set(true);
          try {
            return tx.get(KEY).orElseThrow();
          } catch (RuntimeException e) {
            failing.set(false);
            return Bytes.utf8("swallowed");
          }
        },
        new FailingStore(new MemoryStore(new CrashPoint()), failing));

    assertThatThrownBy(() -> machine.run("a"))
        .isInstanceOf(FatalException.class)
        .hasMessage("the disk failed");
  }

  @Test
  void aServiceSeesOnlyItsOwnKeysAndMayUseAnyBytesAsAKey() {
    List<Bytes> keys = List.of(
        Bytes.EMPTY,
        Bytes.of(new byte[] {0}),
        Bytes.of(new byte[] {2}).concat(Bytes.utf8("time")),
        Bytes.of(new byte[] {-1}));
    List<Bytes> seen = new ArrayList<>();
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
      tx.scan(Bytes.EMPTY).forEach(entry -> seen.add(entry.getKey()));
      keys.forEach(key -> tx.put(key, key));
      return Bytes.EMPTY;
    });

    machine.run("sees nothing", "sees what the first wrote");

    assertThat(seen).isEqualTo(keys);
  }

  @Test
  void theStateCannotBeUsedAfterItsCallHasEnded() {
    AtomicReference<Transaction> kept = new AtomicReference<>();
    new TestStateMachine((command, tx) -> kept.getAndSet(tx) == null ? command : Bytes.EMPTY)
        .run("a");

    assertThatThrownBy(() -> kept.get().put(KEY, KEY)).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> kept.get().get(KEY)).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void timeNeverGoesBackEvenAcrossARestart() {
    TestStateMachine machine = new TestStateMachine(
        (command, tx) -> Bytes.utf8(tx.time().toEpochMilli() + " " + tx.client()));
    machine.time = 5_000;
    machine.run("a");

    machine.restart();
    machine.time = 4_000;

    assertThat(TestStateMachine.texts(
            machine.execute(TestStateMachine.envelope(1, 1, "b")).get(0)))
        .containsExactly("5000 a (READ_WRITE)");
  }

  @Test
  void aOneRoundReadEndsAtTheFirstQueryThatAsksForTheTime() {
    TestStateMachine machine =
        new TestStateMachine((command, tx) -> put(tx, KEY, command) == 0 ? command : KEY);
    machine.run("value");

    assertThat(machine.answer("key", "time", "key")).containsExactly("value");
  }

  @Test
  void randomNumbersDifferBetweenCommandsAndAgreeBetweenReplicas() {
    BiFunction<Bytes, Transaction, Bytes> dice =
        (command, tx) -> Bytes.utf8(tx.random().nextLong() + " " + tx.random().nextInt(6));
    TestStateMachine one = new TestStateMachine(dice);
    TestStateMachine other = new TestStateMachine(dice);

    assertThat(one.run("a", "a", "a")).doesNotHaveDuplicates().isEqualTo(other.run("a", "a", "a"));
    assertThat(one.root()).isEqualTo(other.root());
  }

  private static String failureOf(Function<Transaction, Integer> body) {
    return new TestStateMachine((command, tx) -> Bytes.utf8("returned " + body.apply(tx)))
        .run("a")
        .get(0);
  }

  private static int put(Transaction tx, Bytes key, Bytes value) {
    tx.put(key, value);
    return 0;
  }

  /** A store whose readers' gets throw while {@code failing} is set. */
  private record FailingStore(OrderedStore store, AtomicBoolean failing) implements OrderedStore {
    @Override
    public Optional<Bytes> get(Bytes key) {
      return store.get(key);
    }

    @Override
    public void writeAll(List<StoreWrite> writes) {
      store.writeAll(writes);
    }

    @Override
    public Pinned pin() {
      return store.pin();
    }

    @Override
    public Reader pointInTimeReader() {
      return store.pointInTimeReader();
    }

    @Override
    public Reader reader() {
      Reader reader = store.reader();
      return new Reader() {
        @Override
        public Bytes get(Bytes key) {
          if (failing.get()) {
            throw new FatalException("the disk failed");
          }
          return reader.get(key);
        }

        @Override
        public Map.Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
          return reader.first(from, end);
        }

        @Override
        public void close() {}
      };
    }
  }
}
