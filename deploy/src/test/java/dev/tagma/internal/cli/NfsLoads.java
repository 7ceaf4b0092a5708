package dev.tagma.internal.cli;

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
 * Puts each load on each server in turn, some rounds to warm up and some to measure, and prints the
 * medians.
 */
final class NfsLoads {
  private static final int WARM_ROUNDS = 3;
  private static final int ROUNDS = 3;

  private NfsLoads() {}

  /** Takes a source tree, and then each server as NAME:PORT:MOUNT-PORT:PATH. */
  public static void main(String[] arguments) throws IOException {
    Map<String, Map<String, List<Double>>> seconds = new LinkedHashMap<>();
    Andrew andrew = new Andrew(Path.of(arguments[0]));
    System.out.println(andrew);
    for (int round = -WARM_ROUNDS; round < ROUNDS; round++) {
      for (String server : List.of(arguments).subList(1, arguments.length)) {
        String[] parts = server.split(":", 4);
        boolean counts = round >= 0;
        BiConsumer<String, Runnable> timer = (phase, work) -> {
          long start = System.nanoTime();
          work.run();
          if (counts) {
            seconds
                .computeIfAbsent(phase, unused -> new LinkedHashMap<>())
                .computeIfAbsent(parts[0], unused -> new ArrayList<>())
                .add((System.nanoTime() - start) / 1e9);
          }
        };
        try (RpcSocket calls = new RpcSocket(Integer.parseInt(parts[1]));
            RpcSocket mounts = new RpcSocket(Integer.parseInt(parts[2]))) {
          NfsClient nfs = new NfsClient(calls);
          Bytes top = nfs.mkdir(new NfsClient(mounts).mount(parts[3]), "round" + round, 0755);
          timer.accept("Andrew", () -> andrew.run(nfs, nfs.mkdir(top, "andrew", 0755), timer));
          new PostMark(nfs, nfs.mkdir(top, "postmark", 0755)).run(timer);
        }
      }
    }
    seconds.forEach((phase, byServer) -> byServer.forEach((server, times) -> {
      Collections.sort(times);
      System.out.printf(
          "%s on %s: %.2f s (%.2f to %.2f)%n",
          phase, server, times.get(ROUNDS / 2), times.get(0), times.get(ROUNDS - 1));
    }));
  }
}
