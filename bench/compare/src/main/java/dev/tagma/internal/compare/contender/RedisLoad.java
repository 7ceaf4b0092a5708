package dev.tagma.internal.compare.contender;

import dev.tagma.internal.bench.CallStats;
import dev.tagma.internal.compare.load.Writes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The load of {@code redis-benchmark}, with 50 connections and pipelines of 16. */
public final class RedisLoad implements Load {
  /** The commands that {@code redis-benchmark} sends. */
  public enum Commands {
    SET,
    GET,
    SET_WITH_EXPIRY
  }

  private static final int CONNECTIONS = 50;
  private static final int PIPELINE = 16;

  /** How many commands are outstanding. */
  public static final int OUTSTANDING = CONNECTIONS * PIPELINE;

  /** Linux gives CPU times in hundredths of a second. */
  private static final long MILLIS_PER_TICK = 10;

  private final Workspace workspace;
  private final int port;
  private final Commands commands;
  private final int keys;

  /** The rate of the last run, or 0 before the first. */
  private double opsPerSecond;

  public RedisLoad(Workspace workspace, int port, Commands commands, int keys) {
    this.workspace = workspace;
    this.port = port;
    this.commands = commands;
    this.keys = keys;
  }

  /** Writes every key once, so that each GET finds a value and the state has its full size. */
  public RedisLoad withAllKeysWritten() throws IOException {
    RedisFiller.fill(port, keys);
    return this;
  }

  /**
   * {@code redis-benchmark} has no time limit, so this picks a number of calls by the last rate.
   */
  @Override
  public CallStats runFor(Duration duration) throws IOException, InterruptedException {
    if (opsPerSecond == 0) {
      runCalls(10L * OUTSTANDING);
    }
    return runCalls(Math.max(OUTSTANDING, Math.round(opsPerSecond * duration.toMillis() / 1000)));
  }

  @Override
  public CallStats runCalls(long calls) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(
        List.of(("redis-benchmark --csv -h 127.0.0.1 -p " + port + " -c " + CONNECTIONS + " -P "
                + PIPELINE + " -d " + Writes.VALUE_BYTES + " -r " + keys + " -n " + calls)
            .split(" ", -1)));
    command.addAll(
        switch (commands) {
          case SET -> List.of("-t", "set");
          case GET -> List.of("-t", "get");
          case SET_WITH_EXPIRY ->
            List.of("SET", "key:__rand_int__", "x".repeat(Writes.VALUE_BYTES), "EX", "3600");
        });
    Child benchmark = workspace.start("redis-benchmark", command);
    // The columns are the test, the rate, and then in ms the mean, min, p50, p95, p99 and max.
    List<String> lines = benchmark.finish(COUNTED_RUN_TIMEOUT).strip().lines().toList();
    String[] columns = lines.isEmpty()
        ? new String[0]
        : lines.get(lines.size() - 1).replace("\"", "").split(",", -1);
    if (columns.length != 8) {
      throw benchmark.failure("printed no latencies; the comparison needs version 6.2 or later");
    }
    opsPerSecond = Double.parseDouble(columns[1]);
    return new CallStats(
        calls, opsPerSecond, micros(columns[4]), micros(columns[6]), micros(columns[7]));
  }

  private static long micros(String millis) {
    return Math.round(Double.parseDouble(millis) * 1000);
  }

  /**
   * Returns the CPU time of all this JVM's children that have ended: cutime plus cstime in proc(5).
   */
  @Override
  public Duration cpu() throws IOException {
    String stat = Files.readString(Path.of("/proc/self/stat"));
    String[] afterName = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
    return Duration.ofMillis(
        MILLIS_PER_TICK * (Long.parseLong(afterName[13]) + Long.parseLong(afterName[14])));
  }
}
