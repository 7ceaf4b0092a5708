package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Protocol;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/**
 * What a backup has seen the primary serve since the last tick, by which requests age or do not.
 */
final class ServedRequests {
  /** What the primary may take for each envelope, and more on a host whose stages are slow. */
  private static final double LEAST_ENVELOPE_MILLIS = 2;

  private static final double MOST_ENVELOPE_MILLIS = 250;
  private static final int TASKS_PER_ENVELOPE = 20;
  private static final int TICKS_IN_MEAN = 16;

  /** The primary's execution may be so many times slower than this replica's. */
  private static final int SLACK = 2;

  /** So many bytes of a client's are taken for a whole turn. It is half of the primary's limit. */
  private static final long WHOLE_TURN_BYTES = 128 << 10;

  /**
   * A forward that has run.
   *
   * @param intakeMillis what the primary may have taken to receive and check it
   * @param runMillis what the primary may have taken to execute it
   * @param restMillis the same two for all else of its client's in that slot
   * @param turns how many whole turns its client's part of that slot has filled
   */
  private record Served(
      ClientId client, long intakeMillis, long runMillis, long restMillis, double turns) {}

  private final NavigableMap<Long, Served> served = new TreeMap<>();
  private final Map<ClientId, Long> pausedUntil = new HashMap<>();
  private final Map<ClientId, Integer> longTurns = new HashMap<>();

  /** The clients that have been in a slot of this round. A round ends when one is in a second. */
  private final Set<ClientId> round = new HashSet<>();

  /** The bytes of each client in the last slot, until a forward of that client has counted them. */
  private final Map<ClientId, Long> uncountedBytes = new HashMap<>();

  /** What the primary may have taken to receive all that has run since the last tick. */
  private long allIntakeMillis;

  private int endedRounds;
  private boolean wasInRound;
  private double tickDelayMillis;
  private long now;

  /** Takes a slot that has run. */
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
      if (SLACK * usage.micros() > ClientLoad.LONG_TURN_MICROS) {
        pausedUntil.merge(client, now + SLACK * usage.micros() / 1000, Math::max);
        longTurns.merge(client, 1, Integer::sum);
      }
    });
  }

  /** Takes a forward that has run in a slot. */
  void onServed(long sequence, Envelope envelope, SlotReport report) {
    ClientId client = envelope.header().client();
    SlotReport.Usage usage = report.usage().getOrDefault(client, SlotReport.Usage.NONE);
    double micros =
        usage.micros() * Math.min(1, (double) envelope.count() / Math.max(1, usage.operations()));
    double handling = Math.min(
        LEAST_ENVELOPE_MILLIS + TASKS_PER_ENVELOPE * tickDelayMillis, MOST_ENVELOPE_MILLIS);
    // The primary serves a client's routes in turn, so a forward also waits for what came by
    // others.
    long bytes = requireNonNullElse(uncountedBytes.remove(client), 0L);
    long allMicros = bytes == 0 ? 0 : usage.micros();
    served.put(
        sequence,
        new Served(
            client,
            (long) handling + RequestAge.transferMillis(envelope.size()),
            (long) (SLACK * micros / 1000),
            (long) (SLACK * Math.max(0, allMicros - micros) / 1000)
                + RequestAge.transferMillis(Math.max(0, bytes - envelope.size())),
            SLACK
                * ((double) allMicros / ClientLoad.TURN_MICROS
                    + (double) bytes / WHOLE_TURN_BYTES)));
  }

  /** Ends all pauses, which are of one primary's making. */
  void forgetPauses() {
    pausedUntil.clear();
  }

  /**
   * Ends a tick, and returns what ages the waiting forwards. They must be given to it oldest first.
   *
   * @param millis how much a wait counts in this tick
   * @param delayMicros how long the tick waited for the ordering stage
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

  /** One tick's ageing of the forwards. Each is excused for the older ones that have run. */
  final class Ageing {
    private final RequestAge.Tick tick;
    private final NavigableMap<Long, Served> uncounted = new TreeMap<>(served);
    private final Map<ClientId, Integer> endedLongTurns = new HashMap<>(longTurns);
    private final Map<ClientId, RequestAge.OwnWork> ownWork = new HashMap<>();
    private long intakeMillis;
    private long runMillis;

    private Ageing(RequestAge.Tick tick) {
      this.tick = tick;
    }

    void apply(long sequence, ClientId client, RequestAge age) {
      while (!uncounted.isEmpty() && uncounted.firstKey() < sequence) {
        Served older = requireNonNull(uncounted.pollFirstEntry()).getValue();
        intakeMillis += older.intakeMillis();
        runMillis += older.runMillis();
        ownWork.merge(
            older.client(),
            new RequestAge.OwnWork(older.restMillis(), older.turns()),
            RequestAge.OwnWork::plus);
      }
      age.tick(tick, pausedUntil.containsKey(client), endedLongTurns.getOrDefault(client, 0));
      Optional.ofNullable(ownWork.get(client)).ifPresent(age::onOwnTurn);
      age.excuse(intakeMillis, runMillis);
    }
  }
}
