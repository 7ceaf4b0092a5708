package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.StatusProbe;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.sim.SimKeys;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class StatusTableTest {
  private static final Cluster CLUSTER =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, Cadence.DEFAULT, UsigForm.HMAC).cluster();
  private static final ToClient.StateRoot AGREED = root(512, "agreed");

  @Test
  void aReplicaWithAnotherRootThanAQuorumIsNamed() {
    StatusTable table =
        table(status(root(1024, "a"), 0), status(root(1024, "b"), 0), status(root(1024, "a"), 0));

    assertThat(table.text().lines().filter(line -> line.contains("differs")))
        .singleElement()
        .asString()
        .startsWith("replica 1's state differs from the others' at slot 1024");
    assertThat(ShellTestBase.replicasIn(table.json()))
        .extracting(replica -> replica.get("differsAt").asText())
        .containsExactly("null", "1024", "null");
  }

  @Test
  void aSpeculativeCheckpointOfAnotherHistoryIsNoDifference() {
    ToClient.StateRoot other = new ToClient.StateRoot(1024, CLUSTER.digest(), CLUSTER.digest());

    assertThat(table(status(root(1024, "a"), 0), status(other, 0), status(root(1024, "a"), 0))
            .text())
        .doesNotContain("differs");
  }

  @Test
  void whenAllDifferAllAreNamed() {
    assertThat(table(
                status(root(1024, "a"), 0), status(root(1024, "b"), 0), status(root(1024, "c"), 0))
            .text()
            .lines()
            .filter(line -> line.contains("differs")))
        .hasSize(3);
  }

  @Test
  void aReplicaThatIsOnlyAheadIsNotNamedAndOneThatHadToReplaceItsStateIs() {
    assertThat(table(status(root(1024, "a"), 0), status(AGREED, 0), status(AGREED, 512))
            .text()
            .lines()
            .filter(line -> line.contains("differs")))
        .singleElement()
        .asString()
        .startsWith("replica 2's");
  }

  private static StatusTable table(ToClient.Status... statuses) {
    return new StatusTable(
        CLUSTER,
        CLUSTER.replicas().stream()
            .map(id -> new StatusProbe.Report(id, Optional.of(statuses[id.index()]), ""))
            .toList());
  }

  private static ToClient.Status status(ToClient.StateRoot latest, long differedAt) {
    return new ToClient.Status(
        0,
        new Position(0, latest.slot(), CLUSTER.digest()),
        AGREED,
        latest,
        true,
        false,
        differedAt,
        0,
        false);
  }

  private static ToClient.StateRoot root(long slot, String state) {
    return new ToClient.StateRoot(
        slot, Digest.of(new Encoder().number(slot)), Digest.of(Bytes.utf8(state)));
  }
}
