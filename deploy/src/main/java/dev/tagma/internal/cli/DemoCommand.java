package dev.tagma.internal.cli;

import dev.tagma.Bytes;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.StatusProbe;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "demo",
    description =
        "Runs a cluster in a temporary folder, shows it surviving a fault, and cleans up.")
final class DemoCommand implements Callable<Integer> {
  private static final Bytes GREETING = Bytes.utf8("greeting");
  private static final Bytes VISITS = Bytes.utf8("visits");
  private static final int INCREMENTS = 1_000;

  @Option(names = "--protocol", paramLabel = "P", description = "The protocol (default: minbft).")
  private ProtocolKind protocol = ProtocolKind.MINBFT;

  @Mixin
  private UsigOption usig = new UsigOption();

  @Override
  public Integer call() throws Exception {
    int replicas = protocol.replicas(1);
    System.out.printf(
        "Starting %s replicas on %s, each in a process of its own.%n",
        replicas, Spelling.of(protocol));
    TemporaryCluster.run(
        ClusterPlan.local(protocol, 1, "kv", usig.backend, Durability.SYNC),
        cluster -> show(cluster, replicas - 1));
    System.out.println("\nStopped the replicas, and removed their folder.");
    return 0;
  }

  private static void show(TemporaryCluster cluster, int backup)
      throws IOException, InterruptedException {
    System.out.println("They are in " + cluster.folder() + ".\n");
    try (KvClient kv = KvClient.connect(cluster.clientFolder());
        StatusProbe probe = new StatusProbe(ClientFolder.read(cluster.clientFolder()))) {
      putAndGet(kv, "hello");
      count(kv, INCREMENTS);
      System.out.println("\n" + StatusTable.of(probe).text());

      ProcessHandle victim = cluster.process(backup);
      System.out.printf("kill -9 %s, which is replica %s, a backup.%n%n", victim.pid(), backup);
      victim.destroyForcibly();
      victim.onExit().join();

      putAndGet(kv, "still here");
      count(kv, 2L * INCREMENTS);
      System.out.print("\n" + StatusTable.of(probe).text());
    }
  }

  private static void putAndGet(KvClient kv, String value) {
    kv.put(GREETING, Bytes.utf8(value)).join();
    System.out.printf("  put greeting '%s'%n", value);
    report("get greeting", kv.get(GREETING).join().map(Bytes::toUtf8).orElse(""), value);
  }

  private static void count(KvClient kv, long expected) {
    List<CompletableFuture<Long>> sums =
        Stream.generate(() -> kv.increment(VISITS, 1)).limit(INCREMENTS).toList();
    report(
        "incr visits, " + INCREMENTS + " times",
        sums.get(INCREMENTS - 1).join().toString(),
        Long.toString(expected));
  }

  private static void report(String step, String result, String expected) {
    System.out.println("  " + step + " -> " + result);
    if (!result.equals(expected)) {
      throw new Halt("that should have been " + expected);
    }
  }
}
