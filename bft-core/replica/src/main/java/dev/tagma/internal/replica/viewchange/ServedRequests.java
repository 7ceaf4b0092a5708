package dev.tagma.internal.replica.viewchange;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.pool.ClientLoad;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/**
 * A backup's record of what the primary has served since the last tick of 50 ms. It works out how
 * much of each forwarded envelope's wait is excused, and applies that to the envelope's
 * {@link RequestAge}.
 */
final class ServedRequests {
  /**
   * The least time that the primary is allowed for handling one envelope. The allowance is
   * {@code min(2 ms + 20 * mean tick delay, 250 ms)}, so it grows on a host whose stages are slow.
   * For example, if ticks wait 1 ms for the ordering stage, it is 22 ms.
   */
  private static final double MIN_ENVELOPE_MILLIS = 2;

  private static final double MAX_ENVELOPE_MILLIS = 250;
  private static final int TASKS_PER_ENVELOPE = 20;
  private static final int TICKS_IN_MEAN = 16;

  /** The primary's execution is allowed to be this many times slower than this replica's. */
  private static final int SLOWDOWN_FACTOR = 2;

  /**
   * The bytes of one client in a slot that count as a whole turn. It is half of what the primary
   * lets a client add at a time.
   */
  private static final long WHOLE_TURN_BYTES = 128 << 10;

  /**
   * The allowances for one forward that has been executed.
   *
   * @param intakeMillis the time that the primary is allowed for receiving and checking the forward
   * @param runMillis the time that the primary is allowed for executing the forward
   * @param restMillis the time that the primary is allowed for transferring and executing the same
   *     client's other envelopes in that slot
   * @param turns how many whole turns that client's envelopes in that slot amount to
   */
  private record ServedForward(
      ClientId client, long intakeMillis, long runMillis, long restMillis, double turns) {}

  /**
   * The forwards that have been executed since the last tick, by the order in which they were first
   * forwarded.
   */
  private final NavigableMap<Long, ServedForward> served = new TreeMap<>();
  /**
   * For each client that has had a long turn, the time until which a correct primary may make it
   * pause. A turn is long if it may have taken the primary more than
   * {@link ClientLoad#LONG_TURN_MICROS}.
   */
  private final Map<ClientId, Long> pausedUntil = new HashMap<>();

  private final Map<ClientId, Integer> longTurns = new HashMap<>();

  /**
   * The clients that have had a turn in the current round. A round ends when one of them appears in
   * another slot, or when a slot serves no client.
   */
  private final Set<ClientId> round = new HashSet<>();

  /**
   * Each client's bytes in the last executed slot. A client's entry is removed by its first forward
   * in that slot, so that the bytes are excused only once.
   */
  private final Map<ClientId, Long> uncountedBytes = new HashMap<>();

  /**
   * The time that the primary is allowed for transferring all envelopes that have been executed
   * since the last tick.
   */
  private long allIntakeMillis;

  private int endedRounds;
  private boolean wasInRound;
  /** A moving average of how long ticks wait for this replica's ordering stage. */
  private double tickDelayMillis;

  private long now;

  /** Records an executed slot: which clients had turns in it, and how long those turns took. */
  void onExecuted(List<Envelope> envelopes, SlotReport report) {
    uncountedBytes.clear();
    envelopes.forEach(envelope ->
        uncountedBytes.merge(envelope.header().client(), (long) envelope.size(), Long::sum));
    envelopes.forEach(envelope -> allIntakeMillis += RequestAge.transferMillis(envelope.size()));
    Set<ClientId> clients = report.usage().keySet();
    if (clients.isEmpty() || clients.stream().anyMatch(round::contains)) {
      endedRounds++;
      round.clear();
    }
    round.addAll(clients);
    report.usage().forEach((client, usage) -> {
      if (SLOWDOWN_FACTOR * usage.micros() > ClientLoad.LONG_TURN_MICROS) {
        pausedUntil.merge(client, now + SLOWDOWN_FACTOR * usage.micros() / 1000, Math::max);
        longTurns.merge(client, 1, Integer::sum);
      }
    });
  }

  /**
   * Records that one of this backup's forwards was executed in the slot that was last passed to
   * {@link #onExecuted}.
   *
   * @param sequence the forward's place in the order in which this backup first forwarded envelopes
   */
  void onForwardExecuted(long sequence, Envelope envelope, SlotReport report) {
    ClientId client = envelope.header().client();
    SlotReport.Usage usage = report.usage().getOrDefault(client, SlotReport.Usage.NONE);
    double micros =
        usage.micros() * Math.min(1, (double) envelope.count() / Math.max(1, usage.operations()));
    double handling =
        Math.min(MIN_ENVELOPE_MILLIS + TASKS_PER_ENVELOPE * tickDelayMillis, MAX_ENVELOPE_MILLIS);
    // The primary serves a client's routes in turn, so a forward also waits for that client's
    // envelopes from the other routes.
    long bytes = requireNonNullElse(uncountedBytes.remove(client), 0L);
    long allMicros = bytes == 0 ? 0 : usage.micros();
    served.put(
        sequence,
        new ServedForward(
            client,
            (long) handling + RequestAge.transferMillis(envelope.size()),
            (long) (SLOWDOWN_FACTOR * micros / 1000),
            (long) (SLOWDOWN_FACTOR * Math.max(0, allMicros - micros) / 1000)
                + RequestAge.transferMillis(Math.max(0, bytes - envelope.size())),
            SLOWDOWN_FACTOR
                * ((double) allMicros / ClientLoad.TURN_MICROS
                    + (double) bytes / WHOLE_TURN_BYTES)));
  }

  /** Forgets all clients' pauses, when the primary that imposed them is lost or replaced. */
  void forgetPauses() {
    pausedUntil.clear();
  }

  /**
   * Ends a tick, and returns the object that applies the tick to the waiting forwards.
   *
   * @param millis how much this tick adds to an age, unless the wait is excused
   * @param delayMicros how long the tick waited in the ordering stage's queue, up to about one tick
   */
  Ageing tick(long millis, boolean isExecuting, long delayMicros) {
    now += Protocol.TICK_MILLIS;
    tickDelayMillis += (delayMicros / 1000.0 - tickDelayMillis) / TICKS_IN_MEAN;
    pausedUntil.values().removeIf(until -> until < now);
    boolean isInRound = isExecuting && endedRounds == 0;
    Ageing ageing = new Ageing(new RequestAge.Tick(
        millis, isInRound, endedRounds, wasInRound && endedRounds > 0, allIntakeMillis));
    wasInRound = isInRound;
    allIntakeMillis = 0;
    endedRounds = 0;
    served.clear();
    longTurns.clear();
    return ageing;
  }

  /**
   * Applies one tick to the ages of the waiting forwards. Each forward is excused for the older
   * forwards that were executed in that tick, so {@link #apply} must be called for the oldest
   * forward first.
   */
  final class Ageing {
    private final RequestAge.Tick tick;
    private final NavigableMap<Long, ServedForward> uncounted = new TreeMap<>(served);
    private final Map<ClientId, Integer> endedLongTurns = new HashMap<>(longTurns);
    private final Map<ClientId, RequestAge.ClientWork> clientWork = new HashMap<>();
    private long intakeMillis;
    private long runMillis;

    private Ageing(RequestAge.Tick tick) {
      this.tick = tick;
    }

    void apply(long sequence, ClientId client, RequestAge age) {
      while (!uncounted.isEmpty() && uncounted.firstKey() < sequence) {
        ServedForward older = requireNonNull(uncounted.pollFirstEntry()).getValue();
        intakeMillis += older.intakeMillis();
        runMillis += older.runMillis();
        clientWork.merge(
            older.client(),
            new RequestAge.ClientWork(older.restMillis(), older.turns()),
            RequestAge.ClientWork::plus);
      }
      age.tick(tick, pausedUntil.containsKey(client), endedLongTurns.getOrDefault(client, 0));
      Optional.ofNullable(clientWork.get(client)).ifPresent(age::onClientTurn);
      age.excuseOlderForwards(intakeMillis, runMillis);
    }
  }
}
