package dev.tagma.internal.cli.cluster;

import dev.tagma.Bytes;
import dev.tagma.internal.cli.launcher.TemporaryCluster;
import dev.tagma.internal.cli.option.UsigOption;
import dev.tagma.internal.cli.status.ClusterStatus;
import dev.tagma.internal.cli.status.StatusTable;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The {@code tagma demo} command. It starts a temporary cluster, kills the primary, and shows that
 * the key-value store keeps working and that the restarted replica catches up.
 */
@Command(
    name = "demo",
    description =
        "Runs a cluster in a temporary folder, shows it surviving a fault, and cleans up.")
public final class DemoCommand implements Callable<Integer> {
  private static final Bytes GREETING = Bytes.utf8("greeting");
  private static final Bytes VISITS = Bytes.utf8("visits");
  private static final int INCREMENTS = 1_000;

  /**
   * The number of increments that are sent one at a time. Each takes a slot of its own, and
   * together they are enough to reach a checkpoint.
   */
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
        plan.hosts().size(), EnumNames.of(protocol));
    TemporaryCluster.run(plan, DemoCommand::runDemo);
    System.out.println("\nStopped the replicas, and removed their folder.");
    return 0;
  }

  private static void runDemo(TemporaryCluster cluster) throws IOException, InterruptedException {
    System.out.println("They are in " + cluster.folder() + ".\n");
    try (KvClient kv = KvClient.connect(cluster.clientFolder());
        ReplicaPoller poller = new ReplicaPoller(ClientFolder.read(cluster.clientFolder()))) {
      putAndGet(kv, "hello");
      List<CompletableFuture<Long>> sums =
          Stream.generate(() -> kv.increment(VISITS, 1)).limit(INCREMENTS).toList();
      printAndCheck(
          "incr visits, " + INCREMENTS + " times at once",
          sums.get(INCREMENTS - 1).join(),
          INCREMENTS);
      ClusterStatus before = ClusterStatus.of(poller);
      System.out.println("\n" + new StatusTable(before).text());

      int primary = poller.epochs().current().primary(before.highestView()).index();
      ProcessHandle victim = cluster.process(primary);
      System.out.printf("kill -9 %s, which is replica %s, the primary.%n%n", victim.pid(), primary);
      victim.destroyForcibly();
      victim.onExit().join();

      putAndGet(kv, "still here");
      long sum = 0;
      for (int i = 0; i < SINGLE_INCREMENTS; i++) {
        sum = kv.increment(VISITS, 1).join();
      }
      printAndCheck(
          "incr visits, " + SINGLE_INCREMENTS + " times one by one",
          sum,
          INCREMENTS + SINGLE_INCREMENTS);
      System.out.println("\n" + new StatusTable(ClusterStatus.of(poller)).text());

      System.out.printf("Starting replica %s again.%n%n", primary);
      cluster.restart(primary);
      System.out.print(new StatusTable(awaitAgreement(poller)).text());
      System.out.println("It has caught up: all have the same history, and the same state root.");
    }
  }

  private static ClusterStatus awaitAgreement(ReplicaPoller poller) throws InterruptedException {
    long deadline = Clock.SYSTEM.elapsedMillis() + CATCH_UP_MILLIS;
    ClusterStatus status = ClusterStatus.of(poller);
    while (!status.isUnanimous()) {
      if (Clock.SYSTEM.elapsedMillis() > deadline) {
        throw new FatalException(
            "the replicas did not come to agree:\n" + new StatusTable(status).text());
      }
      Thread.sleep(100);
      status = ClusterStatus.of(poller);
    }
    return status;
  }

  private static void putAndGet(KvClient kv, String value) {
    kv.put(GREETING, Bytes.utf8(value)).join();
    System.out.printf("  put greeting '%s'%n", value);
    printAndCheck("get greeting", kv.get(GREETING).join().map(Bytes::toUtf8).orElse(""), value);
  }

  /** Prints the result of one step of the demo, and fails if it is not the expected result. */
  private static void printAndCheck(String step, Object result, Object expected) {
    System.out.println("  " + step + " -> " + result);
    if (!result.toString().equals(expected.toString())) {
      throw new FatalException("that should have been " + expected);
    }
  }
}
