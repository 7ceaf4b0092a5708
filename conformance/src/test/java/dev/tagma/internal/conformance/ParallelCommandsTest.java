package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.TallyService;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.replica.LocalCluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of the parallel execution of commands with footprints, in whole clusters. Each command
 * increments one of a few named counters, and returns the new count.
 */
class ParallelCommandsTest {
  /** The number of counters. Commands on different counters do not conflict. */
  private static final int NAMES = 8;

  /**
   * Replica 0 is given five workers, and a service whose commands sleep for 5 ms. The client
   * submits rounds of commands until five have run at once. More than five must never do so, and
   * every result must be that of serial execution.
   */
  @ParameterizedTest
  @EnumSource(names = {"ZYZZYVA", "MINBFT"})
  void slowCommandsRunOnAsManyThreadsAsTheSettingSays(ProtocolKind protocol, @TempDir Path folder)
      throws IOException {
    TallyService slowService = new TallyService(Duration.ofMillis(5));
    Iterator<TallyService> services = Stream.concat(
            Stream.of(slowService), Stream.generate(() -> new TallyService(Duration.ZERO)))
        .iterator();
    LocalCluster.start(folder, EnumNames.of(protocol), 1, () -> new TallyService(Duration.ZERO))
        .close();
    Files.writeString(
        folder.resolve("replica-0/replica.yaml"), "workers: 5\n", StandardOpenOption.APPEND);

    try (LocalCluster cluster =
            LocalCluster.start(folder, EnumNames.of(protocol), 1, services::next);
        TagmaClient client = cluster.connect()) {
      cluster.stopReplica(2);
      for (int round = 0; slowService.mostAtOnce.get() < 5; round++) {
        List<CompletableFuture<Bytes>> results =
            IntStream.range(0, 10 * NAMES).mapToObj(i -> client.submit(name(i))).toList();
        for (int i = 0; i < results.size(); i++) {
          assertThat(results.get(i).join().toUtf8()).isEqualTo("" + (10 * round + i / NAMES + 1));
        }
      }
    }
    assertThat(slowService.mostAtOnce).hasValue(5);
  }

  /**
   * Only the primary executes some commands, speculatively and in parallel, and a view change
   * without it drops their slots. The commands are ordered again. No result of the dropped runs may
   * survive, in the counts or in the old primary's state.
   */
  @ParameterizedTest
  @EnumSource(names = {"ZYZZYVA", "ZYZZYVA5", "MINZYZZYVA", "PBFT"})
  void commandsThatRanInParallelAreRolledBackWithTheirSlots(ProtocolKind protocol) {
    ScriptedCluster s = ScriptedCluster.withTimers(protocol, 1);
    TallyService primary = new TallyService(Duration.ZERO);
    s.sim
        .replicas()
        .forEach(replica -> replica.build().setService(() -> new TallyService(Duration.ZERO)));
    s.sim.replica(0).build().setService(() -> primary);
    s.startAllBut();
    List<SimClient.SimCall> calls = new ArrayList<>();
    submit(s, calls);
    calls.forEach(s::complete);
    s.runBriefly();

    SpeculationScripts.letOnlyThePrimaryRun(s);
    int before = primary.footprints.get();
    submit(s, calls);
    s.sim.scheduler().runFor(100);
    assertThat(primary.footprints).hasValueGreaterThan(before + 1);
    s.isolate(0);
    s.network.drop("0>c");
    s.sim.await("the view has changed", () -> s.sim.highestView() > 0);
    s.network.heal();
    for (int i = 0; i < 2 * ScriptedCluster.INTERVAL; i++) {
      submit(s, calls);
      calls.forEach(s::complete);
    }
    s.sim.awaitAgreement();

    for (int i = 0; i < calls.size(); i++) {
      assertThat(calls.get(i).outcome())
          .contains(new CallOutcome.Done(Bytes.utf8("" + (i / NAMES + 1))));
    }
    assertThat(s.status(0).rollbacks()).isPositive();
    assertThat(s.status(0).differedAt()).isZero();
  }

  /** Starts five commands on each counter, and adds them to {@code calls}. */
  private static void submit(ScriptedCluster s, List<SimClient.SimCall> calls) {
    for (int i = 0; i < 5 * NAMES; i++) {
      calls.add(s.client.call(new Operation(Operation.Kind.COMMAND, name(i)), outcome -> {}));
    }
  }

  private static Bytes name(int number) {
    return Bytes.utf8("name " + number % NAMES);
  }
}
