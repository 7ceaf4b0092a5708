package dev.tagma.internal.execution.machine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.execution.reconfig.EpochCloser;
import dev.tagma.internal.execution.reconfig.RenewalRecord;
import dev.tagma.internal.execution.reconfig.RenewalTally;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.LayeredState;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** Tests what ordered renewal votes do to the state. */
class RenewalTallyTest {
  private static final ReplicaId RECOVERING = new ReplicaId(1);
  private static final long NOW = 1_000_000_000;

  private final SimKeys keys =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC);
  private final KeyRenewal renewal = new KeyRenewal(keys.newKeys(), 5);

  @Test
  void theConfigChangeDoesNotDependOnTheCounterSpeedThatAHostHasConfigured() {
    ClusterConfig slow = new SimKeys(
            ProtocolKind.MINBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC, 900)
        .cluster();

    assertThat(castAllVotes(slow, 100, 7).orElseThrow().encode())
        .isEqualTo(castAllVotes(keys.cluster(), 100, 7).orElseThrow().encode());
  }

  @Test
  void aVoteThatHasExpiredOrExpiresTooFarAheadDoesNotCount() {
    assertThat(castAllVotes(keys.cluster(), 9, 7)).isEmpty();
    assertThat(castAllVotes(keys.cluster(), 10, 7)).isPresent();
    assertThat(castAllVotes(keys.cluster(), 1_000_000, 7)).isEmpty();
  }

  @Test
  void theRecoveringReplicasStartValueComesFromItsKeyRenewalAndNotFromVotes() {
    assertThat(castAllVotes(keys.cluster(), 100, 2).orElseThrow().members())
        .extracting(ConfigChange.Member::usigStart)
        .containsExactly(2L, 5L, 2L);
    assertThat(castAllVotes(keys.cluster(), 100, 900).orElseThrow().members())
        .extracting(ConfigChange.Member::usigStart)
        .containsExactly(900L, 5L, 900L);
  }

  @Test
  void votesInARestoredStateDoNotCountInTheNewCluster() {
    ClusterConfig old = keys.cluster();
    ClusterConfig restored = new ClusterConfig(
        KeyFolder.random(ClusterConfig.ID_BYTES),
        0,
        old.protocol(),
        1,
        0,
        old.service(),
        old.usigForm(),
        old.checkpointInterval(),
        old.members(),
        old.clients(),
        ExecutionRules.LATEST,
        new ReplicaId(0),
        Optional.empty());
    LayeredState state = new LayeredState(new MemoryStore(new CrashPoint()));
    Envelope vote = new RenewalVote(RECOVERING, Optional.of(renewal), 100, List.of(), List.of())
        .sign(keys.keyring(RECOVERING), RECOVERING);

    new RenewalTally(old, state, new EpochCloser(old, state)).countVote(RECOVERING, vote, 10, NOW);

    assertThat(RenewalRecord.load(RECOVERING, old, state).votes()).hasSize(1);
    assertThat(RenewalRecord.load(RECOVERING, restored, state).votes()).isEmpty();
  }

  /**
   * Has every replica vote for the key renewal in slot 10, and returns the change that closes the
   * epoch, if any.
   *
   * @param lastSlot the last slot in which the votes count
   * @param counter the value that each vote reports for every trusted counter
   */
  private Optional<ConfigChange> castAllVotes(ClusterConfig cluster, long lastSlot, long counter) {
    LayeredState state = new LayeredState(new MemoryStore(new CrashPoint()));
    EpochCloser closer = new EpochCloser(cluster, state);
    RenewalTally tally = new RenewalTally(cluster, state, closer);
    RenewalVote vote = new RenewalVote(
        RECOVERING, Optional.of(renewal), lastSlot, List.of(counter, counter, counter), List.of());
    cluster
        .replicas()
        .forEach(voter -> tally.countVote(voter, vote.sign(keys.keyring(voter), voter), 10, NOW));
    return closer.closingChange();
  }
}
