package dev.tagma.internal.cli;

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
 * Takes turns among the contenders, and prints a table of medians. It must run in a network
 * namespace of its own, whose loopback device it counts the bytes of and throttles.
 */
final class BlockLoads {
  private static final int OUTSTANDING = 128;

  /** The servers have the 1,024 ports from this one, which a filter can tell by a mask. */
  private static final int PORTS = 7168;

  private static final int WARM_UP_BLOCKS = 20_000;
  private static final int ROUNDS = 5;
  private static final Duration TURN = Duration.ofSeconds(2);

  private record Sample(
      double megabytesPerSecond, double wireBytesPerBlock, double cpuMicrosPerBlock) {}

  private final byte[] bytes = new byte[BlockContender.BLOCK_BYTES];
  private long sequence;

  private BlockLoads() {
    new Random(1).nextBytes(bytes);
  }

  /** Takes the values of f. */
  public static void main(String[] arguments) throws Exception {
    System.out.println(
        "f, link, operation, store: MB/s (least to most), bytes on the link and CPU microseconds a block");
    for (String argument : arguments) {
      int f = Integer.parseInt(argument);
      Path folder = Path.of("f" + f);
      try (BlockContender loft =
              new BlockContender.Loft(folder.resolve("loft"), f, PORTS + 100 * f);
          BlockContender coded = new BlockContender.CrashOnly(
              "crash-only", folder.resolve("coded"), f, f + 1, PORTS + 100 * f + 30);
          BlockContender copied = new BlockContender.CrashOnly(
              "replicated", folder.resolve("copied"), f, 1, PORTS + 100 * f + 60)) {
        new BlockLoads().compare(f, List.of(loft, coded, copied));
      }
    }
  }

  private void compare(int f, List<BlockContender> contenders) throws Exception {
    for (BlockContender contender : contenders) {
      measure(contender, true, TURN, WARM_UP_BLOCKS);
      measure(contender, false, TURN, WARM_UP_BLOCKS);
    }
    compare(f + ", unthrottled", contenders);
    throttle();
    compare(f + ", 1 Gbit/s", contenders);
    tc("qdisc del dev lo root");
  }

  private void compare(String label, List<BlockContender> contenders) throws Exception {
    for (boolean writes : List.of(true, false)) {
      Map<String, List<Sample>> samples = new LinkedHashMap<>();
      for (int round = 0; round < ROUNDS; round++) {
        for (BlockContender contender : contenders) {
          samples
              .computeIfAbsent(contender.name, unused -> new ArrayList<>())
              .add(measure(contender, writes, TURN, 0));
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

  private Sample measure(BlockContender contender, boolean writes, Duration least, int leastBlocks)
      throws Exception {
    Semaphore room = new Semaphore(OUTSTANDING);
    long wire = wireBytes();
    long cpu = cpuNanos();
    long begun = System.nanoTime();
    int count = 0;
    for (; count < leastBlocks || System.nanoTime() - begun < least.toNanos(); count++) {
      acquire(room, 1);
      int block = count % BlockContender.BLOCKS;
      if (writes) {
        contender.write(
            block,
            ByteBuffer.wrap(bytes.clone()).putInt(block).putLong(sequence++).array(),
            room::release);
      } else {
        contender.read(
            block, read -> room.release(ByteBuffer.wrap(read).getInt() == block ? 1 : 0));
      }
    }
    acquire(room, OUTSTANDING);
    return new Sample(
        1e3 * count * BlockContender.BLOCK_BYTES / (System.nanoTime() - begun),
        (wireBytes() - wire) / (double) count,
        (cpuNanos() - cpu) / 1e3 / count);
  }

  private static void acquire(Semaphore room, int permits) throws InterruptedException {
    if (!room.tryAcquire(permits, 1, TimeUnit.MINUTES)) {
      throw new AssertionError("a call failed, or read the wrong bytes");
    }
  }

  private static double[] sorted(List<Sample> samples, ToDoubleFunction<Sample> figure) {
    return samples.stream().mapToDouble(figure).sorted().toArray();
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }

  private static long wireBytes() throws IOException {
    return Pattern.compile("lo: *([0-9]+)")
        .matcher(Files.readString(Path.of("/proc/net/dev")))
        .results()
        .mapToLong(found -> Long.parseLong(found.group(1)))
        .sum();
  }

  /**
   * Gives the client a full-duplex link: 1 Gbit/s to all the servers together, and as much back.
   */
  private static void throttle() throws IOException, InterruptedException {
    tc("qdisc add dev lo root handle 1: htb default 2");
    for (String direction : List.of("1:1", "1:2")) {
      tc("class add dev lo parent 1: classid " + direction
          + " htb rate 1gbit burst 256k cburst 256k quantum 65536");
    }
    tc("filter add dev lo parent 1: protocol ip u32 match ip dport " + PORTS
        + " 0xfc00 flowid 1:1");
  }

  private static void tc(String change) throws IOException, InterruptedException {
    assertThat(new ProcessBuilder(("tc " + change).split(" ", -1))
            .inheritIO()
            .start()
            .waitFor())
        .isZero();
  }
}
