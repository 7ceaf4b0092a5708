package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.script.Tallies;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.yaml.Spelling;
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

/** Commands with footprints, in whole clusters. */
class ParallelTest {
  private static final int NAMES = 8;

  @ParameterizedTest
  @EnumSource(names = {"ZYZZYVA", "MINBFT"})
  void slowCommandsRunOnAsManyThreadsAsTheSettingSays(ProtocolKind protocol, @TempDir Path folder)
      throws IOException {
    Tallies tallies = new Tallies(Duration.ofMillis(5));
    Iterator<Tallies> services = Stream.concat(
            Stream.of(tallies), Stream.generate(() -> new Tallies(Duration.ZERO)))
        .iterator();
    LocalCluster.start(folder, Spelling.of(protocol), 1, () -> new Tallies(Duration.ZERO))
        .close();
    Files.writeString(
        folder.resolve("replica-0/replica.yaml"), "workers: 5\n", StandardOpenOption.APPEND);

    try (LocalCluster cluster =
            LocalCluster.start(folder, Spelling.of(protocol), 1, services::next);
        TagmaClient client = cluster.connect()) {
      cluster.stopReplica(2);
      for (int round = 0; tallies.mostAtOnce.get() < 5; round++) {
        List<CompletableFuture<Bytes>> results =
            IntStream.range(0, 10 * NAMES).mapToObj(i -> client.submit(name(i))).toList();
        for (int i = 0; i < results.size(); i++) {
          assertThat(results.get(i).join().toUtf8()).isEqualTo("" + (10 * round + i / NAMES + 1));
        }
      }
    }
    assertThat(tallies.mostAtOnce).hasValue(5);
  }

  @ParameterizedTest
  @EnumSource(names = {"ZYZZYVA", "ZYZZYVA5", "MINZYZZYVA", "PBFT"})
  void whatRanAheadIsRolledBackWithItsSlots(ProtocolKind protocol) {
    Script s = Script.withTimers(protocol, 1);
    Tallies primary = new Tallies(Duration.ZERO);
    s.sim
        .replicas()
        .forEach(replica -> replica.software().setService(() -> new Tallies(Duration.ZERO)));
    s.sim.replica(0).software().setService(() -> primary);
    s.startAllBut();
    List<SimClient.Pending> calls = new ArrayList<>();
    submit(s, calls);
    calls.forEach(s::complete);
    s.settle();

    s.letOnlyThePrimaryRun();
    int before = primary.footprints.get();
    submit(s, calls);
    s.sim.scheduler().runFor(100);
    assertThat(primary.footprints).hasValueGreaterThan(before + 1);
    s.isolate(0);
    s.wires.drop("0>c");
    s.sim.await("the view has changed", () -> s.sim.highestView() > 0);
    s.wires.heal();
    for (int i = 0; i < 2 * Script.INTERVAL; i++) {
      submit(s, calls);
      calls.forEach(s::complete);
    }
    s.sim.awaitAgreement();

    for (int i = 0; i < calls.size(); i++) {
      assertThat(calls.get(i).outcome())
          .contains(new Outcome.Done(Bytes.utf8("" + (i / NAMES + 1))));
    }
    assertThat(s.status(0).rollbacks()).isPositive();
    assertThat(s.status(0).differedAt()).isZero();
  }

  private static void submit(Script s, List<SimClient.Pending> calls) {
    for (int i = 0; i < 5 * NAMES; i++) {
      calls.add(s.client.call(new Operation(Operation.Kind.COMMAND, name(i)), outcome -> {}));
    }
  }

  private static Bytes name(int number) {
    return Bytes.utf8("name " + number % NAMES);
  }
}
