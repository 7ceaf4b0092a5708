package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Protocol;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.NavigableMap;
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

  private static final long TURN_BYTES = 128 << 10;

  /** A forward that has run, with its place among this backup's forwards. */
  private record Served(ClientId client, long millis, double turns) {}

  private final NavigableMap<Long, Served> served = new TreeMap<>();
  private final Map<ClientId, Long> pausedUntil = new HashMap<>();
  private final Map<ClientId, Integer> longTurns = new HashMap<>();

  /** The clients that have been in a slot of this round. A round ends when one is in a second. */
  private final Set<ClientId> round = new HashSet<>();

  private int endedRounds;
  private boolean wasInRound;
  private double tickDelayMillis;
  private long now;

  /** Takes a slot that has run. */
  void onExecuted(SlotReport report) {
    Set<ClientId> clients = report.usage().keySet();
    if (clients.isEmpty() || clients.stream().anyMatch(round::contains)) {
      endedRounds++;
      round.clear();
    }
    round.addAll(clients);
    report.usage().forEach((client, usage) -> {
      if (SLACK * usage.micros() > ClientLoad.LONG_TURN_MICROS) {
        pausedUntil.put(
            client,
            Math.max(now, pausedUntil.getOrDefault(client, now)) + SLACK * usage.micros() / 1000);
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
    served.put(
        sequence,
        new Served(
            client,
            (long) (handling + SLACK * micros / 1000) + RequestAge.transferMillis(envelope),
            SLACK * (micros / ClientLoad.TURN_MICROS + (double) envelope.size() / TURN_BYTES)));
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
    Ageing ageing =
        new Ageing(new RequestAge.Tick(millis, isInRound, wasInRound && endedRounds > 0));
    wasInRound = isInRound;
    endedRounds = 0;
    served.clear();
    longTurns.clear();
    return ageing;
  }

  /** One tick's ageing of the forwards. Each is excused for the older ones that have run. */
  final class Ageing {
    private final RequestAge.Tick tick;
    private final NavigableMap<Long, Served> younger = new TreeMap<>(served);
    private final Map<ClientId, Integer> endedLongTurns = new HashMap<>(longTurns);
    private final Map<ClientId, Double> olderTurns = new HashMap<>();
    private long olderMillis;

    private Ageing(RequestAge.Tick tick) {
      this.tick = tick;
    }

    void apply(long sequence, ClientId client, RequestAge age) {
      while (!younger.isEmpty() && younger.firstKey() < sequence) {
        Served older = requireNonNull(younger.pollFirstEntry()).getValue();
        olderMillis += older.millis();
        olderTurns.merge(older.client(), older.turns(), Double::sum);
      }
      age.tick(tick, pausedUntil.containsKey(client), endedLongTurns.getOrDefault(client, 0));
      age.excuse(olderMillis, olderTurns.getOrDefault(client, 0.0));
    }
  }
}
