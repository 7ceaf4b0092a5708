package dev.tagma.internal.execution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.Fuse;
import dev.tagma.internal.sim.MemoryStore;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/** A state machine over a store in memory, with the replies that it gave. */
final class TestMachine {
  static final ClientId CLIENT = SimKeys.WRITERS.get(0);
  static final SessionId SESSION = new SessionId(1, 1);

  static final SimKeys KEYS =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, new Cadence(1, Cadence.MAX_BYTES), UsigForm.HMAC);

  private final Service service;
  private final Store store;
  private final StoredState stored;
  private final List<Machine.Outcome> replies = new ArrayList<>();

  private StateMachine machine;

  /** The time that the primary gives the next batch. */
  long time;

  /** Runs commands through a function. A query gives the value of the key that it names. */
  TestMachine(BiFunction<Bytes, Transaction, Bytes> commands) {
    this(commands, new MemoryStore(new Fuse()));
  }

  TestMachine(BiFunction<Bytes, Transaction, Bytes> commands, Store store) {
    this.store = store;
    stored = StoredState.open(store, KEYS.cluster());
    service = new Service() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        return commands.apply(command, tx);
      }

      @Override
      public Bytes query(Bytes query, State view) {
        return query.toUtf8().equals("time")
            ? Bytes.utf8(view.time().toString())
            : view.get(query).orElse(Bytes.EMPTY);
      }
    };
    restart();
  }

  static Envelope envelope(
      ClientId client, SessionId session, long first, long acknowledged, Operation... operations) {
    return Envelope.sign(
        new Envelope.Header(client, session, first, acknowledged),
        List.of(operations),
        KEYS.keyring(client));
  }

  static Envelope envelope(long first, long acknowledged, String... commands) {
    return envelope(
        CLIENT,
        SESSION,
        first,
        acknowledged,
        Stream.of(commands).map(TestMachine::command).toArray(Operation[]::new));
  }

  static Operation command(String text) {
    return new Operation(Operation.Kind.COMMAND, Bytes.utf8(text));
  }

  static List<String> texts(Machine.Outcome reply) {
    return texts(reply.results());
  }

  private static List<String> texts(Results results) {
    return Result.readAll(results.bytes()).stream()
        .map(result -> result.payload().toUtf8())
        .toList();
  }

  static boolean isExpired(Machine.Outcome reply) {
    return reply.results().bytes().isEmpty();
  }

  /**
   * Forgets all that is not in the store. Every slot is a checkpoint, so that must change nothing.
   */
  void restart() {
    LayeredState state = new LayeredState(store);
    machine = new StateMachine(
        KEYS.cluster(),
        service,
        state,
        stored.snapshot(),
        (client, reply) -> replies.add(reply),
        Parallelism.NONE,
        Clock.SYSTEM);
  }

  /** Executes one batch, and returns its replies. */
  List<Machine.Outcome> execute(Envelope... envelopes) {
    replies.clear();
    Batch batch = new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelopes));
    Digest history = Position.extend(machine.history(), batch.digest());
    Writes writes = machine.execute(history, batch, Directions.NONE).orElseThrow();
    stored.store(stored.prepare(machine.slot(), history, writes));
    machine.onStored(machine.slot());
    return List.copyOf(replies);
  }

  /** Executes a batch that must stop before it has given a reply, and returns where. */
  Stop executeUntilStop(Envelope... envelopes) {
    replies.clear();
    Batch batch = new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelopes));
    machine.execute(Position.extend(machine.history(), batch.digest()), batch, Directions.NONE);
    assertThat(replies).isEmpty();
    return machine.stop().orElseThrow();
  }

  /** Undoes the slot that has stopped. */
  void rollBack() {
    machine.rollBackTo(machine.slot());
  }

  /** Runs commands as the first of a session, and returns their results or errors. */
  List<String> run(String... commands) {
    return texts(execute(envelope(0, 0, commands)).get(0));
  }

  List<Machine.Outcome> recall(Envelope envelope) {
    return machine.recall(envelope.header(), OptionalLong.empty()).stream().toList();
  }

  List<String> answer(String... queries) {
    try (Machine.Reader reader = machine.reader()) {
      return texts(
          reader.answer(CLIENT, Stream.of(queries).map(Bytes::utf8).toList(), CallLimit.NONE));
    }
  }

  Digest root() {
    return stored.snapshot().root();
  }
}
