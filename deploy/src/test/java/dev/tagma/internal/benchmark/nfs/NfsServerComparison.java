package dev.tagma.internal.benchmark.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;

/**
 * The main class of {@link NfsBenchmark}. It runs the Andrew and PostMark workloads on several NFS
 * servers in rotation, first to warm up and then to measure. It prints the median and the range of
 * each phase's time.
 */
final class NfsServerComparison {
  private static final int WARMUP_ROUNDS = 3;
  private static final int MEASURED_ROUNDS = 3;

  private NfsServerComparison() {}

  /**
   * Runs the comparison. The first argument is the source tree for the Andrew workload, and each
   * further argument is a server, as {@code NAME:PORT:MOUNT-PORT:PATH}.
   */
  public static void main(String[] arguments) throws IOException {
    Map<String, Map<String, List<Double>>> secondsByPhase = new LinkedHashMap<>();
    AndrewWorkload andrew = new AndrewWorkload(Path.of(arguments[0]));
    System.out.println(andrew);
    for (int round = -WARMUP_ROUNDS; round < MEASURED_ROUNDS; round++) {
      for (String server : List.of(arguments).subList(1, arguments.length)) {
        String[] parts = server.split(":", 4);
        boolean isMeasured = round >= 0;
        BiConsumer<String, Runnable> timer = (phase, work) -> {
          long start = System.nanoTime();
          work.run();
          if (isMeasured) {
            secondsByPhase
                .computeIfAbsent(phase, unused -> new LinkedHashMap<>())
                .computeIfAbsent(parts[0], unused -> new ArrayList<>())
                .add((System.nanoTime() - start) / 1e9);
          }
        };
        try (RpcSocket calls = new RpcSocket(Integer.parseInt(parts[1]));
            RpcSocket mounts = new RpcSocket(Integer.parseInt(parts[2]))) {
          NfsClient nfs = new NfsClient(calls);
          Bytes root = nfs.mkdir(new NfsClient(mounts).mount(parts[3]), "round" + round, 0755);
          timer.accept("Andrew", () -> andrew.run(nfs, nfs.mkdir(root, "andrew", 0755), timer));
          new PostMarkWorkload(nfs, nfs.mkdir(root, "postmark", 0755)).run(timer);
        }
      }
    }
    secondsByPhase.forEach((phase, byServer) -> byServer.forEach((server, times) -> {
      Collections.sort(times);
      System.out.printf(
          "%s on %s: %.2f s (%.2f to %.2f)%n",
          phase,
          server,
          times.get(MEASURED_ROUNDS / 2),
          times.get(0),
          times.get(MEASURED_ROUNDS - 1));
    }));
  }
}
