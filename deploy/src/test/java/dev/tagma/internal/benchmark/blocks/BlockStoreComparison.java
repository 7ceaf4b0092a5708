package dev.tagma.internal.benchmark.blocks;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.ToDoubleFunction;
import java.util.regex.Pattern;

/**
 * The main class of {@link BlocksBenchmark}. It measures three block stores in rotation, and prints
 * a table of medians. It must run in a network namespace of its own, because it counts the bytes on
 * the loopback device and throttles that device.
 */
final class BlockStoreComparison {
  private static final int MAX_OUTSTANDING_CALLS = 128;

  /**
   * The first of the 1,024 ports that the servers may use. It is a multiple of 1,024, so that a
   * {@code tc} filter can match all these ports with the mask 0xfc00.
   */
  private static final int SERVER_PORTS_BASE = 7168;

  private static final int WARM_UP_BLOCKS = 20_000;
  private static final int ROUNDS = 5;
  private static final Duration SAMPLE_DURATION = Duration.ofSeconds(2);

  /** The figures of one measurement of one store. */
  private record Sample(
      double megabytesPerSecond, double wireBytesPerBlock, double cpuMicrosPerBlock) {}

  private final byte[] bytes = new byte[BenchmarkedBlockStore.BLOCK_BYTES];
  /** A number that is written into each block, so that no two writes have the same content. */
  private long sequence;

  private BlockStoreComparison() {
    new Random(1).nextBytes(bytes);
  }

  /** Runs one comparison for each argument, which is a value of f. */
  public static void main(String[] arguments) throws Exception {
    System.out.println(
        "f, link, operation, store: MB/s (least to most), bytes on the link and CPU microseconds a block");
    for (String argument : arguments) {
      int f = Integer.parseInt(argument);
      Path folder = Path.of("f" + f);
      try (BenchmarkedBlockStore tagma = new BenchmarkedBlockStore.TagmaStore(
              folder.resolve("loft"), f, SERVER_PORTS_BASE + 100 * f);
          BenchmarkedBlockStore erasureCoded = new BenchmarkedBlockStore.CrashOnlyStore(
              "crash-only", folder.resolve("coded"), f, f + 1, SERVER_PORTS_BASE + 100 * f + 30);
          BenchmarkedBlockStore replicated = new BenchmarkedBlockStore.CrashOnlyStore(
              "replicated", folder.resolve("copied"), f, 1, SERVER_PORTS_BASE + 100 * f + 60)) {
        new BlockStoreComparison().compare(f, List.of(tagma, erasureCoded, replicated));
      }
    }
  }

  private void compare(int f, List<BenchmarkedBlockStore> stores) throws Exception {
    for (BenchmarkedBlockStore store : stores) {
      measure(store, true, SAMPLE_DURATION, WARM_UP_BLOCKS);
      measure(store, false, SAMPLE_DURATION, WARM_UP_BLOCKS);
    }
    compare(f + ", unthrottled", stores);
    throttle();
    compare(f + ", 1 Gbit/s", stores);
    tc("qdisc del dev lo root");
  }

  private void compare(String label, List<BenchmarkedBlockStore> stores) throws Exception {
    for (boolean writes : List.of(true, false)) {
      Map<String, List<Sample>> samples = new LinkedHashMap<>();
      for (int round = 0; round < ROUNDS; round++) {
        for (BenchmarkedBlockStore store : stores) {
          samples
              .computeIfAbsent(store.name, unused -> new ArrayList<>())
              .add(measure(store, writes, SAMPLE_DURATION, 0));
        }
      }
      samples.forEach((name, all) -> {
        double[] speeds = sorted(all, Sample::megabytesPerSecond);
        System.out.printf(
            "%s, %s, %s: %.1f (%.1f to %.1f), %.0f, %.0f%n",
            label,
            writes ? "write" : "read",
            name,
            speeds[ROUNDS / 2],
            speeds[0],
            speeds[ROUNDS - 1],
            sorted(all, Sample::wireBytesPerBlock)[ROUNDS / 2],
            sorted(all, Sample::cpuMicrosPerBlock)[ROUNDS / 2]);
      });
    }
  }

  /**
   * Writes or reads blocks until both the minimum duration and the minimum number of blocks are
   * reached.
   */
  private Sample measure(
      BenchmarkedBlockStore store, boolean writes, Duration minDuration, int minBlocks)
      throws Exception {
    Semaphore freeCalls = new Semaphore(MAX_OUTSTANDING_CALLS);
    long wireBytesBefore = wireBytes();
    long cpuNanosBefore = cpuNanos();
    long startNanos = System.nanoTime();
    int count = 0;
    for (; count < minBlocks || System.nanoTime() - startNanos < minDuration.toNanos(); count++) {
      acquire(freeCalls, 1);
      int block = count % BenchmarkedBlockStore.BLOCKS;
      if (writes) {
        store.write(
            block,
            ByteBuffer.wrap(bytes.clone()).putInt(block).putLong(sequence++).array(),
            freeCalls::release);
      } else {
        // A read of the wrong block keeps its permit, so the measurement times out and fails.
        store.read(
            block, read -> freeCalls.release(ByteBuffer.wrap(read).getInt() == block ? 1 : 0));
      }
    }
    acquire(freeCalls, MAX_OUTSTANDING_CALLS);
    return new Sample(
        1e3 * count * BenchmarkedBlockStore.BLOCK_BYTES / (System.nanoTime() - startNanos),
        (wireBytes() - wireBytesBefore) / (double) count,
        (cpuNanos() - cpuNanosBefore) / 1e3 / count);
  }

  private static void acquire(Semaphore freeCalls, int permits) throws InterruptedException {
    if (!freeCalls.tryAcquire(permits, 1, TimeUnit.MINUTES)) {
      throw new AssertionError("a call failed, or read the wrong bytes");
    }
  }

  private static double[] sorted(List<Sample> samples, ToDoubleFunction<Sample> figure) {
    return samples.stream().mapToDouble(figure).sorted().toArray();
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }

  /** Returns how many bytes the loopback device has carried so far. */
  private static long wireBytes() throws IOException {
    return Pattern.compile("lo: *([0-9]+)")
        .matcher(Files.readString(Path.of("/proc/net/dev")))
        .results()
        .mapToLong(found -> Long.parseLong(found.group(1)))
        .sum();
  }

  /**
   * Throttles the loopback device as if the client had one full-duplex link: 1 Gbit/s to all the
   * servers together, and 1 Gbit/s back.
   */
  private static void throttle() throws IOException, InterruptedException {
    tc("qdisc add dev lo root handle 1: htb default 2");
    for (String direction : List.of("1:1", "1:2")) {
      tc("class add dev lo parent 1: classid " + direction
          + " htb rate 1gbit burst 256k cburst 256k quantum 65536");
    }
    tc("filter add dev lo parent 1: protocol ip u32 match ip dport " + SERVER_PORTS_BASE
        + " 0xfc00 flowid 1:1");
  }

  private static void tc(String arguments) throws IOException, InterruptedException {
    assertThat(new ProcessBuilder(("tc " + arguments).split(" ", -1))
            .inheritIO()
            .start()
            .waitFor())
        .isZero();
  }
}
