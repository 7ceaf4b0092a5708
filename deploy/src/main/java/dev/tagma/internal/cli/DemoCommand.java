package dev.tagma.internal.cli;

import dev.tagma.Bytes;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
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

  /** Each takes a slot, and these are enough for a checkpoint. */
  private static final int SINGLE_INCREMENTS = 600;

  private static final long CATCH_UP_MILLIS = 60_000;

  @Option(names = "--protocol", paramLabel = "P", description = "The protocol (default: minbft).")
  private ProtocolKind protocol = ProtocolKind.MINBFT;

  @Mixin
  private UsigOption usig = new UsigOption();

  @Override
  public Integer call() throws Exception {
    ClusterPlan plan =
        ClusterPlan.local(protocol, 1, "kv", usig.localCounters(protocol), Durability.SYNC);
    System.out.printf(
        "Starting %s replicas on %s, each in a process of its own.%n",
        plan.hosts().size(), Spelling.of(protocol));
    TemporaryCluster.run(plan, DemoCommand::show);
    System.out.println("\nStopped the replicas, and removed their folder.");
    return 0;
  }

  private static void show(TemporaryCluster cluster) throws IOException, InterruptedException {
    System.out.println("They are in " + cluster.folder() + ".\n");
    try (KvClient kv = KvClient.connect(cluster.clientFolder());
        Canvass probe = new Canvass(ClientFolder.read(cluster.clientFolder()))) {
      putAndGet(kv, "hello");
      List<CompletableFuture<Long>> sums =
          Stream.generate(() -> kv.increment(VISITS, 1)).limit(INCREMENTS).toList();
      report(
          "incr visits, " + INCREMENTS + " times at once",
          sums.get(INCREMENTS - 1).join(),
          INCREMENTS);
      ClusterStatus before = ClusterStatus.of(probe);
      System.out.println("\n" + new StatusTable(before).text());

      int primary = probe.epochs().current().primary(before.view()).index();
      ProcessHandle victim = cluster.process(primary);
      System.out.printf("kill -9 %s, which is replica %s, the primary.%n%n", victim.pid(), primary);
      victim.destroyForcibly();
      victim.onExit().join();

      putAndGet(kv, "still here");
      long sum = 0;
      for (int i = 0; i < SINGLE_INCREMENTS; i++) {
        sum = kv.increment(VISITS, 1).join();
      }
      report(
          "incr visits, " + SINGLE_INCREMENTS + " times one by one",
          sum,
          INCREMENTS + SINGLE_INCREMENTS);
      System.out.println("\n" + new StatusTable(ClusterStatus.of(probe)).text());

      System.out.printf("Starting replica %s again.%n%n", primary);
      cluster.restart(primary);
      System.out.print(new StatusTable(awaitAgreement(probe)).text());
      System.out.println("It has caught up: all have the same history, and the same state root.");
    }
  }

  private static ClusterStatus awaitAgreement(Canvass probe) throws InterruptedException {
    long deadline = Clock.SYSTEM.elapsedMillis() + CATCH_UP_MILLIS;
    ClusterStatus table = ClusterStatus.of(probe);
    while (!table.isUnanimous()) {
      if (Clock.SYSTEM.elapsedMillis() > deadline) {
        throw new Halt("the replicas did not come to agree:\n" + new StatusTable(table).text());
      }
      Thread.sleep(100);
      table = ClusterStatus.of(probe);
    }
    return table;
  }

  private static void putAndGet(KvClient kv, String value) {
    kv.put(GREETING, Bytes.utf8(value)).join();
    System.out.printf("  put greeting '%s'%n", value);
    report("get greeting", kv.get(GREETING).join().map(Bytes::toUtf8).orElse(""), value);
  }

  private static void report(String step, Object result, Object expected) {
    System.out.println("  " + step + " -> " + result);
    if (!result.toString().equals(expected.toString())) {
      throw new Halt("that should have been " + expected);
    }
  }
}
