package dev.tagma.internal.cli.status;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.message.ClockReadings;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Tests the warnings that {@code tagma status} derives from the replicas' reports, in text and in
 * JSON.
 */
class StatusTableTest {
  private static final ClusterConfig CLUSTER =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC).cluster();
  private static final CheckpointId AGREED_CHECKPOINT = checkpoint(512, "agreed");

  @Test
  void aReplicaWhoseStateRootDiffersFromTheMajorityIsReported() {
    StatusTable table = table(
        status(checkpoint(1024, "a"), 0),
        status(checkpoint(1024, "b"), 0),
        status(checkpoint(1024, "a"), 0));

    assertThat(table.text().lines().filter(line -> line.contains("differs")))
        .singleElement()
        .asString()
        .startsWith("replica 1's state differs from the others' at slot 1024");
    assertThat(ShellTestBase.parseReplicaStatuses(table.json()))
        .extracting(replica -> replica.get("differsAt").asText())
        .containsExactly("null", "1024", "null");
  }

  @Test
  void aSpeculativeCheckpointOfAnotherHistoryIsNotReportedAsDiffering() {
    CheckpointId other = new CheckpointId(1024, CLUSTER.digest(), CLUSTER.digest());

    assertThat(table(
                status(checkpoint(1024, "a"), 0),
                status(other, 0),
                status(checkpoint(1024, "a"), 0))
            .text())
        .doesNotContain("differs");
  }

  @Test
  void everyReplicaIsReportedWhenAllStateRootsDiffer() {
    assertThat(table(
                status(checkpoint(1024, "a"), 0),
                status(checkpoint(1024, "b"), 0),
                status(checkpoint(1024, "c"), 0))
            .text()
            .lines()
            .filter(line -> line.contains("differs")))
        .hasSize(3);
  }

  @Test
  void aReplicaThatHadToReplaceItsStateIsReportedButAReplicaThatIsOnlyAheadIsNot() {
    assertThat(table(
                status(checkpoint(1024, "a"), 0),
                status(AGREED_CHECKPOINT, 0),
                status(AGREED_CHECKPOINT, 512))
            .text()
            .lines()
            .filter(line -> line.contains("differs")))
        .singleElement()
        .asString()
        .startsWith("replica 2's");
  }

  @ParameterizedTest
  @CsvSource({"HMAC, false", "SIGNATURE, true"})
  void oneExposedCounterDaemonExposesEveryCounterThatSharesItsKey(
      UsigForm form, boolean othersProtect, @TempDir Path folder) throws IOException {
    ClusterConfig cluster = ClusterCreator.create(
        folder,
        ClusterPlan.local(
            ProtocolKind.MINBFT, 1, "kv", new UsigKeys(UsigBackend.DAEMON, form), Durability.SYNC));
    ToClient.Status safe = status(AGREED_CHECKPOINT, 0, new ToClient.UsigState(true, false));

    StatusTable table = table(cluster, safe, status(AGREED_CHECKPOINT, 0), safe);

    assertThat(ShellTestBase.parseReplicaStatuses(table.json()))
        .extracting(replica -> replica.get("usigProtects").asBoolean())
        .containsExactly(othersProtect, false, othersProtect);
    assertThat(table.text()).contains("replica 1: no protection against an intruder");
    assertThat(table.text().contains("replicas 0, 2: no protection")).isEqualTo(!othersProtect);
  }

  @Test
  void inAProtocolWithoutAUsigAnExposedOrAbsentCounterAffectsOnlyRecovery() {
    ClusterConfig cluster = new SimKeys(
            ProtocolKind.ZYZZYVA, 1, 0, CheckpointInterval.DEFAULT, UsigForm.SIGNATURE)
        .cluster();
    ToClient.Status usual = status(AGREED_CHECKPOINT, 0);

    String text = table(
            cluster,
            usual,
            status(AGREED_CHECKPOINT, 0, new ToClient.UsigState(false, true)),
            usual,
            usual)
        .text();

    assertThat(text)
        .contains(
            "replicas 0, 1, 2, 3: an intruder could keep its replica id through a recovery",
            "replica 1 cannot be recovered")
        .doesNotContain("no protection", "cannot vote");
  }

  @Test
  void anAlarmAndAnUnfinishedOperationAreShownWithoutControlCharacters() {
    ToClient.Status usual = status(AGREED_CHECKPOINT, 0);
    StatusTable table = table(
        usual,
        new ToClient.Status(
            0,
            usual.executed(),
            AGREED_CHECKPOINT,
            AGREED_CHECKPOINT,
            true,
            false,
            0,
            0,
            0,
            ToClient.UsigState.NONE,
            new ClockReadings(0, 0, 0),
            Optional.of("a clone\n"),
            Optional.of("slot 7\n")),
        usual);

    assertThat(table.text().lines())
        .contains(
            "replica 1 raises an ALARM: a clone\\x0a",
            "replica 1 cannot finish slot 7\\x0a; see 'tagma admin abort --help'");
    assertThat(ShellTestBase.parseReplicaStatuses(table.json()))
        .extracting(
            replica -> replica.get("alarm").asText() + replica.get("unfinished").asText())
        .containsExactly("nullnull", "a clone\nslot 7\n", "nullnull");
  }

  @Test
  void anUpgradeIsDueOnlyUnderAnOldExecutionVersion() {
    ToClient.Status usual = status(AGREED_CHECKPOINT, 0);
    ClusterConfig old = new ClusterConfig(
        CLUSTER.id(),
        0,
        CLUSTER.protocol(),
        1,
        0,
        CLUSTER.service(),
        CLUSTER.usigForm(),
        CLUSTER.checkpointInterval(),
        CLUSTER.members(),
        CLUSTER.clients(),
        ExecutionRules.VERSION_1,
        new ReplicaId(0),
        Optional.empty());

    assertThat(table(usual, usual, usual).text())
        .contains("execution version " + ExecutionRules.LATEST_VERSION)
        .doesNotContain("upgrade");
    assertThat(table(old, usual, usual, usual).text())
        .contains("execution version 1\n", "'tagma admin upgrade' is due");
    assertThat(table(old, usual, usual, usual).json()).containsPattern("\"upgradeDue\": ?true");
  }

  private static StatusTable table(ToClient.Status... statuses) {
    return table(CLUSTER, statuses);
  }

  private static StatusTable table(ClusterConfig cluster, ToClient.Status... statuses) {
    return new StatusTable(new ClusterStatus(
        cluster,
        cluster.replicas().stream()
            .map(id -> new ReplicaPoller.Report<>(id, Optional.of(statuses[id.index()]), ""))
            .toList()));
  }

  /**
   * Returns the status of a replica that has stored the agreed checkpoint.
   *
   * @param latest the replica's latest checkpoint, which need not be stable
   * @param differedAt the slot at which the replica found that its state differed, or 0
   */
  private static ToClient.Status status(CheckpointId latest, long differedAt) {
    return status(latest, differedAt, ToClient.UsigState.NONE);
  }

  private static ToClient.Status status(
      CheckpointId latest, long differedAt, ToClient.UsigState usig) {
    return new ToClient.Status(
        0,
        new Position(0, latest.slot(), CLUSTER.digest()),
        AGREED_CHECKPOINT,
        latest,
        true,
        false,
        0,
        differedAt,
        0,
        usig,
        new ClockReadings(0, 0, 0),
        Optional.empty(),
        Optional.empty());
  }

  /**
   * Returns a checkpoint id whose history hash depends only on the slot, and whose state root
   * depends only on {@code state}.
   */
  private static CheckpointId checkpoint(long slot, String state) {
    return new CheckpointId(
        slot, Digest.of(new Encoder().number(slot)), Digest.of(Bytes.utf8(state)));
  }
}
