package dev.tagma.internal.execution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.sim.Fuse;
import dev.tagma.internal.sim.MemoryStore;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.state.LayeredState;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** What consents do to the state. */
class RenewalsTest {
  private static final ReplicaId SUBJECT = new ReplicaId(1);
  private static final long NOW = 1_000_000_000;

  private final SimKeys keys =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, Cadence.DEFAULT, UsigForm.HMAC);
  private final Renewal renewal = new Renewal(keys.newKeys(), 5);

  @Test
  void theChangeIsTheSameWhateverEachHostThinksOfTheCountersSpeed() {
    Cluster slow =
        new SimKeys(ProtocolKind.MINBFT, 1, 0, Cadence.DEFAULT, UsigForm.HMAC, 900).cluster();

    assertThat(run(slow, 100, 7).orElseThrow().encode())
        .isEqualTo(run(keys.cluster(), 100, 7).orElseThrow().encode());
  }

  @Test
  void aConsentThatHasLapsedOrIsDatedTooFarAheadDoesNotCount() {
    assertThat(run(keys.cluster(), 9, 7)).isEmpty();
    assertThat(run(keys.cluster(), 10, 7)).isPresent();
    assertThat(run(keys.cluster(), 1_000_000, 7)).isEmpty();
  }

  @Test
  void theSubjectsStreamBeginsAtItsRenewalWhateverIsSaidInItsName() {
    assertThat(run(keys.cluster(), 100, 2).orElseThrow().seats())
        .extracting(Change.Seat::usigStart)
        .containsExactly(2L, 5L, 2L);
    assertThat(run(keys.cluster(), 100, 900).orElseThrow().seats())
        .extracting(Change.Seat::usigStart)
        .containsExactly(900L, 5L, 900L);
  }

  @Test
  void theConsentsInARestoredStateAreNotTheNewClusters() {
    Cluster old = keys.cluster();
    Cluster restored = new Cluster(
        KeyFolder.random(Cluster.ID_BYTES),
        0,
        old.protocol(),
        1,
        0,
        old.service(),
        old.usigForm(),
        old.cadence(),
        old.members(),
        old.clients(),
        ExecutionRules.LATEST,
        new ReplicaId(0),
        Optional.empty());
    LayeredState state = new LayeredState(new MemoryStore(new Fuse()));
    Envelope consent = new Consent(SUBJECT, Optional.of(renewal), 100, List.of(), List.of())
        .sign(keys.keyring(SUBJECT), SUBJECT);

    new Renewals(old, state, new Decrees(old, state)).run(SUBJECT, consent, 10, NOW);

    assertThat(Docket.of(SUBJECT, old, state).consents()).hasSize(1);
    assertThat(Docket.of(SUBJECT, restored, state).consents()).isEmpty();
  }

  /** Has all consent in slot 10, and returns the change. */
  private Optional<Change> run(Cluster cluster, long lastSlot, long counter) {
    LayeredState state = new LayeredState(new MemoryStore(new Fuse()));
    Decrees decrees = new Decrees(cluster, state);
    Renewals renewals = new Renewals(cluster, state, decrees);
    Consent consent = new Consent(
        SUBJECT, Optional.of(renewal), lastSlot, List.of(counter, counter, counter), List.of());
    cluster
        .replicas()
        .forEach(voter -> renewals.run(voter, consent.sign(keys.keyring(voter), voter), 10, NOW));
    return decrees.ending();
  }
}
