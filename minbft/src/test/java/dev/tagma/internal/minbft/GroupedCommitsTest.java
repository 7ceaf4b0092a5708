package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Tests that MinBFT's backups send their COMMITs to each other in groups. */
class GroupedCommitsTest {
  private static ScriptedCluster warmCluster() {
    ScriptedCluster s =
        new ScriptedCluster(ProtocolKind.MINBFT, 1, 1, CheckpointInterval.DEFAULT).startAllBut();
    s.write(2);
    s.runBriefly();
    s.network.clearRecorded();
    return s;
  }

  @Test
  void backupsSendEachOtherEveryCommitInOrderAndInGroups() {
    ScriptedCluster s = warmCluster();
    // Without progress reports nothing is resent.
    s.network.drop("*>*", Progress.class);
    int mostHeld = 0;

    for (int i = 0; i < 3 * OwnStream.MAX_HELD_COMMITS; i++) {
      s.write(1);
      mostHeld = Math.max(mostHeld, bundles(s, "1>0").size() - bundles(s, "1>2").size());
    }
    s.sim.scheduler().runFor(2 * Protocol.TICK_MILLIS);

    assertThat(mostHeld).isBetween(2, OwnStream.MAX_HELD_COMMITS - 1);
    assertThat(bundles(s, "1>2")).isEqualTo(bundles(s, "1>0"));
  }

  @Test
  void aBackupWhoseCounterHangsCommitsOnTheOtherBackupsVotes() {
    ScriptedCluster s = warmCluster();
    s.network.drop("*>*", Progress.class);
    s.sim.replica(2).pauseStage("usig", 5_000);

    s.write(3);
    s.sim.scheduler().runFor(2 * Protocol.TICK_MILLIS);

    assertThat(s.network.last("2>c", ToClient.Reply.class).position())
        .isEqualTo(s.network.last("0>c", ToClient.Reply.class).position());
  }

  private static List<CertifiedBundle> bundles(ScriptedCluster s, String route) {
    return s.network.sent(route, CertifiedBundle.class);
  }
}
