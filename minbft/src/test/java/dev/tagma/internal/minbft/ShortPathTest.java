package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests of the two ways in which MinBFT's backups shorten a call: they count their own vote once it
 * is on disk, and they send their COMMITs to each other in groups.
 */
class ShortPathTest {
  private static ScriptedCluster warmCluster(int f, long seed) {
    ScriptedCluster s =
        new ScriptedCluster(ProtocolKind.MINBFT, f, seed, CheckpointInterval.DEFAULT).startAllBut();
    s.write(2);
    s.runBriefly();
    s.network.clearRecorded();
    return s;
  }

  @Test
  void aCallCompletesWhileTheBackupsCountersStillCertifyTheirVotes() {
    ScriptedCluster s = warmCluster(1, 1);
    s.sim.replica(1).pauseStage("usig", 500);
    s.sim.replica(2).pauseStage("usig", 500);

    s.write(1);

    assertThat(s.network.sent("12>*", Commit.class)).isEmpty();
    s.finish();
  }

  @Test
  void aReadThatFindsThePrimaryBehindTheClientsLastWriteIsRepeatedAndNotOrdered() {
    ScriptedCluster s = warmCluster(1, 1);
    s.sim.network().setLatency(10_000);
    // The primary hears of the votes 10 ms after the first read, and 10 ms before the second.
    s.sim.replica(1).slowUsig(20, 0);
    s.sim.replica(2).slowUsig(20, 0);

    s.write(1);
    s.complete(s.oracle.read(s.client, false));

    assertThat(s.network.sent("c>0", ToReplica.Read.class)).hasSize(2);
    assertThat(s.network.sent("0>*", Prepare.class)).hasSize(1);
  }

  @Test
  void aReadIsOrderedIfItsRepetitionFailsToo() {
    ScriptedCluster s = warmCluster(1, 1);
    s.network.drop("12>0", CertifiedBundle.class);

    s.write(1);
    s.complete(s.oracle.read(s.client, false));

    assertThat(s.network.sent("c>0", ToReplica.Read.class)).hasSize(2);
    assertThat(s.network.sent("0>*", Prepare.class)).hasSize(2);
  }

  @Test
  void withFiveReplicasABackupsLoggedVoteAndThePrimarysAreNotEnough() {
    ScriptedCluster s = warmCluster(2, 1);
    for (int backup = 1; backup < 5; backup++) {
      s.sim.replica(backup).pauseStage("usig", 500);
    }

    s.oracle.write(s.client, false, 10);
    s.sim.scheduler().runFor(400);

    assertThat(s.network.sent("*>c", ToClient.Reply.class)).isEmpty();
    s.finish();
  }

  /**
   * Only replica 1 hears the PREPARE, and its power is cut at each step of voting. The primary then
   * dies. If replica 1 has sent a final reply, its evidence for the next view must show the vote.
   */
  @Test
  void aVoteThatWasCountedBeforeItsUsigCertificateSurvivesAPowerCutAndAViewChange() {
    int repliesBeforeCertificate = 0;
    for (int step = 0; step < 12; step++) {
      ScriptedCluster s = warmCluster(1, step);
      SimReplica backup = s.sim.replica(1);
      s.isolate(2);
      backup.pauseStage("usig", 100);
      backup.failAfter(step, backup::cutPower);

      s.oracle.write(s.client, false, 10);
      s.sim.scheduler().runFor(80);
      List<ToClient.Reply> replies = s.network.sent("1>c", ToClient.Reply.class);
      assertThat(s.network.sent("1>*", Commit.class)).isEmpty();
      s.sim.replica(0).kill();
      backup.cutPower();
      backup.heal();
      s.network.heal();
      s.forceViewChange(0, 1, 2);

      for (ToClient.Reply reply : replies) {
        repliesBeforeCertificate++;
        assertThat(s.network.sent("1>2", Commit.class))
            .extracting(Commit::position)
            .contains(reply.position());
      }
      s.finish();
    }
    assertThat(repliesBeforeCertificate).isBetween(1, 11);
  }

  @Test
  void backupsSendEachOtherEveryCommitInOrderAndInGroups() {
    ScriptedCluster s = warmCluster(1, 1);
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
    ScriptedCluster s = warmCluster(1, 1);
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
