package dev.tagma.internal.compare;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.compare.contender.Contender;
import dev.tagma.internal.compare.contender.Etcd;
import dev.tagma.internal.compare.contender.Redis;
import dev.tagma.internal.compare.contender.RedisLoad;
import dev.tagma.internal.compare.contender.TagmaCluster;
import dev.tagma.internal.compare.contender.Workspace;
import dev.tagma.internal.compare.load.LoadSpec;
import dev.tagma.internal.compare.report.Names;
import dev.tagma.internal.compare.report.Row;
import dev.tagma.internal.compare.report.Run;
import dev.tagma.internal.compare.report.Series;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Starts the contenders of one row, and measures them. This class defines what each row is. */
final class RowMeasurement {
  private static final int KEYS = 1_000_000;
  private static final int LARGE_KEYS = 20_000_000;
  private static final int FEW_RECORDS = 100_000;
  private static final int YCSB_WINDOW = 1_024;
  private static final int CALLERS = 200;
  private static final int EMPTY_WINDOW = 32_768;

  /** How many clients share the outstanding calls, when etcd or BFT-SMaRt gets a pipelined load. */
  private static final int PIPELINING_CLIENTS = 8;

  private static final int BFT_SMART_EMPTY_WINDOW = 400;

  private static final int SESSION_KEYS = 5_000;
  private static final int QUEUE_LENGTH = 1_000;
  private static final int QUEUE_WINDOW = 256;

  /** The operations in each run of a session cache or a queue, and those before the later runs. */
  private static final int COUNTED_RUN = 50_000;

  private static final int BEFORE_LATER_RUNS = 1_000_000;

  private static final int WARM_UP_TURNS = 3;

  private final Workspace workspace;
  private final Peers peers;
  private final List<ProtocolKind> protocols;
  private final Timing timing;

  private final Turns turns = new Turns();
  private final Map<String, Contender> contenders = new LinkedHashMap<>();
  private final Map<String, Series> series = new LinkedHashMap<>();

  RowMeasurement(Workspace workspace, Peers peers, List<ProtocolKind> protocols, Timing timing) {
    this.workspace = workspace;
    this.peers = peers;
    this.protocols = protocols;
    this.timing = timing;
  }

  /** Returns the runs of each contender, once {@link #measure} has returned. */
  Map<String, Series> series() {
    return series;
  }

  /** Measures a row, and returns a sentence that says how long and how often it ran. */
  String measure(Row row) throws IOException, InterruptedException {
    return switch (row) {
      case WRITES -> writes();
      case READS -> reads();
      case YCSB -> ycsb();
      case CALLERS -> callers(timing.sized(CALLERS));
      case ONE_CALLER -> callers(1);
      case EMPTY -> empty();
      case EMPTY_CALLERS -> emptyCallers();
      case SESSIONS -> sessions();
      case QUEUE -> queue();
      case LARGE -> large();
    };
  }

  private String writes() throws IOException, InterruptedException {
    addRedisServers(RedisLoad.Commands.SET);
    addWritingPeers(PIPELINING_CLIENTS, RedisLoad.OUTSTANDING / PIPELINING_CLIENTS);
    return interleave();
  }

  private String reads() throws IOException, InterruptedException {
    addRedisServers(RedisLoad.Commands.GET);
    return interleave();
  }

  private String ycsb() throws IOException, InterruptedException {
    for (ProtocolKind protocol : protocols) {
      addTagma(
          protocol,
          Names.FEW_RECORDS,
          new LoadSpec(LoadSpec.Kind.TAGMA_YCSB_A, 1, YCSB_WINDOW, timing.sized(FEW_RECORDS)));
      addTagma(
          protocol,
          Names.MANY_RECORDS,
          new LoadSpec(LoadSpec.Kind.TAGMA_YCSB_A, 1, YCSB_WINDOW, timing.sized(KEYS)));
    }
    return interleave();
  }

  private String callers(int callers) throws IOException, InterruptedException {
    for (ProtocolKind protocol : protocols) {
      addTagma(
          protocol, "", new LoadSpec(LoadSpec.Kind.TAGMA_WRITES, callers, 1, timing.sized(KEYS)));
    }
    addWritingPeers(callers, 1);
    return interleave();
  }

  private String empty() throws IOException, InterruptedException {
    LoadSpec load = new LoadSpec(LoadSpec.Kind.TAGMA_EMPTY, 1, timing.sized(EMPTY_WINDOW), 0);
    for (ProtocolKind protocol : protocols) {
      addTagma(protocol, "", load);
      if (peers.earlier().isPresent()) {
        add(
            EnumNames.of(protocol) + Names.EARLIER,
            peers.earlier().get().start(workspace, protocol, load));
      }
    }
    add(Names.UNREPLICATED, TagmaCluster.unreplicated(workspace).under(load));
    addBftSmart(LoadSpec.Kind.BFT_SMART_EMPTY, PIPELINING_CLIENTS, BFT_SMART_EMPTY_WINDOW);
    return interleave();
  }

  private String emptyCallers() throws IOException, InterruptedException {
    int callers = timing.sized(CALLERS);
    for (ProtocolKind protocol : protocols) {
      addTagma(protocol, "", new LoadSpec(LoadSpec.Kind.TAGMA_EMPTY, callers, 1, 0));
    }
    addBftSmart(LoadSpec.Kind.BFT_SMART_EMPTY, callers, 1);
    return interleave();
  }

  private String sessions() throws IOException, InterruptedException {
    for (ProtocolKind protocol : protocols) {
      TagmaCluster cluster = TagmaCluster.start(workspace, protocol, "kv", 0);
      measureFirstAndLater(
          EnumNames.of(protocol),
          new Contender(
              cluster,
              cluster.redisLoad(RedisLoad.Commands.SET, SESSION_KEYS).withAllKeysWritten()),
          new Contender(
              cluster, cluster.redisLoad(RedisLoad.Commands.SET_WITH_EXPIRY, SESSION_KEYS)));
    }
    return countedMethod();
  }

  private String queue() throws IOException, InterruptedException {
    for (ProtocolKind protocol : protocols) {
      TagmaCluster cluster = TagmaCluster.start(workspace, protocol, "kv", 1);
      measureFirstAndLater(
          EnumNames.of(protocol),
          cluster.under(
              new LoadSpec(LoadSpec.Kind.TAGMA_OTHER_QUEUE, 1, QUEUE_WINDOW, QUEUE_LENGTH)),
          cluster.under(new LoadSpec(LoadSpec.Kind.TAGMA_QUEUE, 1, QUEUE_WINDOW, QUEUE_LENGTH)));
    }
    return countedMethod();
  }

  /** Only the first protocol runs, since filling the store is slow and all protocols share it. */
  private String large() throws IOException, InterruptedException {
    String name = EnumNames.of(protocols.get(0));
    TagmaCluster cluster = TagmaCluster.start(workspace, protocols.get(0), "kv", 0);
    add(
        name,
        new Contender(
            cluster,
            cluster
                .redisLoad(RedisLoad.Commands.SET, timing.sized(LARGE_KEYS))
                .withAllKeysWritten()));
    String method = interleave();
    Series runs = requireNonNull(series.get(name));
    for (int i = 0; i < timing.runs(); i++) {
      double seconds = cluster.restartBackup().toMillis() / 1000.0;
      System.err.println("  a backup restarted in " + seconds + " s");
      runs.restartSeconds().add(seconds);
      // This gives the next restart a log to replay, and records the new process's peak memory.
      runs.uncounted().add(turn(name, "after the restart", timing.run()));
    }
    return method + " Then " + Text.count(timing.runs(), "restart") + " of a backup.";
  }

  private void addRedisServers(RedisLoad.Commands commands)
      throws IOException, InterruptedException {
    int keys = timing.sized(KEYS);
    for (ProtocolKind protocol : protocols) {
      TagmaCluster cluster = TagmaCluster.start(workspace, protocol, "kv", 0);
      add(
          EnumNames.of(protocol),
          new Contender(cluster, cluster.redisLoad(commands, keys).withAllKeysWritten()));
    }
    if (peers.hasRedis()) {
      add(Names.REDIS, Redis.start(workspace, commands, keys));
    }
  }

  private void addWritingPeers(int clients, int window) throws IOException, InterruptedException {
    if (peers.hasEtcd()) {
      add(Names.ETCD, Etcd.start(workspace, clients, window, timing.sized(KEYS)));
    }
    addBftSmart(LoadSpec.Kind.BFT_SMART_WRITES, clients, window);
  }

  private void addBftSmart(LoadSpec.Kind kind, int clients, int window)
      throws IOException, InterruptedException {
    if (peers.bftSmart().isPresent()) {
      add(
          Names.BFT_SMART,
          peers.bftSmart().get().start(workspace, new LoadSpec(kind, clients, window, 0)));
    }
  }

  private void addTagma(ProtocolKind protocol, String suffix, LoadSpec load)
      throws IOException, InterruptedException {
    String service = load.kind() == LoadSpec.Kind.TAGMA_EMPTY ? "null" : "kv";
    add(
        EnumNames.of(protocol) + suffix,
        TagmaCluster.start(workspace, protocol, service, load.clients()).under(load));
  }

  private Series add(String name, Contender contender) throws IOException, InterruptedException {
    turns.add(contender);
    System.err.println("  " + name + " is set up");
    contenders.put(name, contender);
    return newSeries(name, contender);
  }

  private Series newSeries(String name, Contender contender) {
    Series runs = new Series(
        contender.servers().version(), new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
    series.put(name, runs);
    return runs;
  }

  /** Warms up all contenders, and then measures them, with one turn for each in every round. */
  private String interleave() throws IOException, InterruptedException {
    for (int round = 0; round < warmUpTurns(); round++) {
      for (Map.Entry<String, Series> each : series.entrySet()) {
        // Only Redis has no JVM in its servers or its load, so one turn warms it up.
        if (round == warmUpTurns() - 1 || !each.getKey().equals(Names.REDIS)) {
          warmUpTurn(each.getKey(), requireNonNull(contenders.get(each.getKey())), each.getValue());
        }
      }
    }
    for (int round = 1; round <= timing.runs(); round++) {
      for (Map.Entry<String, Series> each : series.entrySet()) {
        each.getValue().runs().add(turn(each.getKey(), "run " + round, timing.run()));
      }
    }
    return "%s of %s s each, after %s s of warm-up."
        .formatted(
            Text.count(timing.runs(), "run"),
            timing.run().toSeconds(),
            timing.warmUp().toSeconds());
  }

  private Run turn(String name, String label, Duration duration)
      throws IOException, InterruptedException {
    return turns.take(
        name + ", " + label, requireNonNull(contenders.get(name)), load -> load.runFor(duration));
  }

  private int warmUpTurns() {
    return timing.isSmokeTest() ? 1 : WARM_UP_TURNS;
  }

  /** A load that goes by its last rate ends early while the rate rises, so it then runs again. */
  private void warmUpTurn(String name, Contender contender, Series runs)
      throws IOException, InterruptedException {
    long planned = timing.warmUp().toMillis() / warmUpTurns();
    long left = planned;
    while (left > planned / 10) {
      Duration duration = Duration.ofMillis(left);
      Run run = turns.take(name + ", warm-up", contender, load -> load.runFor(duration));
      runs.uncounted().add(run);
      left -= (long) Math.ceil(1000 * run.calls().operations() / run.calls().opsPerSecond());
    }
  }

  /**
   * Measures a load's first operations, and those after a million.
   *
   * @param warmUp a similar load, which leaves nothing in the store that could slow the measured
   *     one
   */
  private void measureFirstAndLater(String name, Contender warmUp, Contender measured)
      throws IOException, InterruptedException {
    Series first = add(name + Names.AT_FIRST, measured);
    Series later = newSeries(name + Names.LATER, measured);
    int calls = timing.sized(COUNTED_RUN);
    for (int i = 0; i < warmUpTurns(); i++) {
      warmUpTurn(name, warmUp, first);
    }
    long done = 0;
    for (int i = 0; i < timing.runs(); i++, done += calls) {
      first.runs().add(turns.take(name + Names.AT_FIRST, measured, load -> load.runCalls(calls)));
    }
    for (long step = 4L * calls; done < timing.sized(BEFORE_LATER_RUNS); done += step) {
      long next = Math.min(step, timing.sized(BEFORE_LATER_RUNS) - done);
      later
          .uncounted()
          .add(turns.take(name + ", after " + done, measured, load -> load.runCalls(next)));
    }
    for (int i = 0; i < timing.runs(); i++) {
      later.runs().add(turns.take(name + Names.LATER, measured, load -> load.runCalls(calls)));
    }
  }

  private String countedMethod() {
    return String.format(
        Locale.ROOT,
        "%s of %,d operations each, after %s s of warm-up.",
        Text.count(timing.runs(), "run"),
        timing.sized(COUNTED_RUN),
        timing.warmUp().toSeconds());
  }
}
