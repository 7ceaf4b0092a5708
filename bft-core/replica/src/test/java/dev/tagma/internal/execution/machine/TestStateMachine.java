package dev.tagma.internal.execution.machine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/**
 * A state machine for tests, on a store in memory, which collects its replies and stores a
 * checkpoint after every slot.
 */
final class TestStateMachine {
  static final ClientId CLIENT = SimKeys.WRITERS.get(0);
  static final SessionId SESSION = new SessionId(1, 1);

  static final SimKeys KEYS = new SimKeys(
      ProtocolKind.MINBFT,
      1,
      0,
      new CheckpointInterval(1, CheckpointInterval.MAX_BYTES),
      UsigForm.HMAC);

  private final Service service;
  private final OrderedStore store;
  private final StoredState stored;
  private final List<SlotExecutor.EnvelopeOutcome> replies = new ArrayList<>();

  private StateMachine machine;

  /** The time that the primary gives the next batch. */
  long time;

  /**
   * Creates a state machine whose service runs each command through a function. A query returns the
   * value of the key that it names, except that the query "time" returns the agreed time.
   */
  TestStateMachine(BiFunction<Bytes, Transaction, Bytes> commands) {
    this(commands, new MemoryStore(new CrashPoint()));
  }

  TestStateMachine(BiFunction<Bytes, Transaction, Bytes> commands, OrderedStore store) {
    this.store = store;
    stored = StoredState.open(store, KEYS.cluster());
    service = new Service() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        return commands.apply(command, tx);
      }

      @Override
      public Bytes query(Bytes query, State state) {
        return query.toUtf8().equals("time")
            ? Bytes.utf8(state.time().toString())
            : state.get(query).orElse(Bytes.EMPTY);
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
        Stream.of(commands).map(TestStateMachine::command).toArray(Operation[]::new));
  }

  static Operation command(String text) {
    return new Operation(Operation.Kind.COMMAND, Bytes.utf8(text));
  }

  static List<String> texts(SlotExecutor.EnvelopeOutcome reply) {
    return texts(reply.results());
  }

  private static List<String> texts(EncodedResults results) {
    return Result.readAll(results.bytes()).stream()
        .map(result -> result.payload().toUtf8())
        .toList();
  }

  /**
   * Returns whether a reply has no results, which tells the client that its session has expired.
   */
  static boolean isExpired(SlotExecutor.EnvelopeOutcome reply) {
    return reply.results().bytes().isEmpty();
  }

  /**
   * Replaces the state machine with a new one on the same store, as a restart does. Every slot has
   * a stored checkpoint, so this must change no later result.
   */
  void restart() {
    LayeredState state = new LayeredState(store);
    machine = new StateMachine(
        KEYS.cluster(),
        KEYS.keyring(CLIENT).scheme(),
        service,
        state,
        stored.checkpoint(),
        (client, reply) -> replies.add(reply),
        Parallelism.NONE,
        Clock.SYSTEM);
  }

  /** Executes one batch, and returns its replies. */
  List<SlotExecutor.EnvelopeOutcome> execute(Envelope... envelopes) {
    replies.clear();
    Batch batch = new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelopes));
    Digest history = Position.extend(machine.history(), batch.digest());
    Writes writes = machine.execute(history, batch, SlotDirectives.NONE).orElseThrow();
    stored.store(stored.computeNext(machine.slot(), history, writes));
    machine.onCheckpointStored(machine.slot());
    return List.copyOf(replies);
  }

  /**
   * Executes a batch, asserts that execution stops before any reply, and returns where it stopped.
   */
  StopPoint executeUntilStop(Envelope... envelopes) {
    replies.clear();
    Batch batch = new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelopes));
    machine.execute(Position.extend(machine.history(), batch.digest()), batch, SlotDirectives.NONE);
    assertThat(replies).isEmpty();
    return machine.stopPoint().orElseThrow();
  }

  /** Rolls back the unfinished slot in which execution has stopped. */
  void rollBack() {
    machine.rollBackTo(machine.slot());
  }

  /**
   * Runs commands as the first envelope of a session, and returns their results or errors as text.
   */
  List<String> run(String... commands) {
    return texts(execute(envelope(0, 0, commands)).get(0));
  }

  List<SlotExecutor.EnvelopeOutcome> findOutcome(Envelope envelope) {
    return machine.findOutcome(envelope.header(), OptionalLong.empty()).stream().toList();
  }

  /** Runs queries as a one-round read, and returns their results as text. */
  List<String> answer(String... queries) {
    try (SlotExecutor.QueryReader reader = machine.reader()) {
      return texts(
          reader.answer(CLIENT, Stream.of(queries).map(Bytes::utf8).toList(), CallTimeLimit.NONE));
    }
  }

  Digest root() {
    return stored.checkpoint().root();
  }
}
