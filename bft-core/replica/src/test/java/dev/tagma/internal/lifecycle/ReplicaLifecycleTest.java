package dev.tagma.internal.lifecycle;

import static dev.tagma.internal.lifecycle.LifecycleState.JOINING;
import static dev.tagma.internal.lifecycle.LifecycleState.MEMBER;
import static dev.tagma.internal.lifecycle.LifecycleState.REJOINING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * What the life cycle does about each kind of failure, with a process that only records its steps.
 */
class ReplicaLifecycleTest {
  private static final ReplicaId SELF = new ReplicaId(0);

  private final FakeProcess process = new FakeProcess();
  private final ReplicaLifecycle lifecycle = new ReplicaLifecycle(
      process, new RecoveryDriver(SELF, process, process, (running, ended) -> {}), process);

  static Stream<RuntimeException> failuresThatDoNotPointAtTheStoredData() {
    return Stream.of(
        new FatalException("the disk is full"),
        new UncheckedIOException(new IOException("the disk has failed")),
        new ConfigException("a wrong setting"),
        new CounterRefusedException("a wrong token"));
  }

  static Stream<RuntimeException> aLostLogAndABug() {
    return Stream.of(Log.lost("it is damaged"), new NullPointerException("a bug"));
  }

  @ParameterizedTest
  @MethodSource("failuresThatDoNotPointAtTheStoredData")
  void aRecoveryKeepsItsLogAndStopsIfAnOperatorMustAct(RuntimeException failure)
      throws IOException {
    process.recoveryIsDue = true;
    lifecycle.start();

    assertThat(lifecycle.survives(failure)).isFalse();
    assertThatThrownBy(() -> lifecycle.onFailure(failure)).isSameAs(failure);
    assertThat(process.steps).containsExactly("member", "renew keys");
  }

  @Test
  void aRecoveryKeepsItsLogAfterOneUnexpectedExceptionAndGivesItUpAfterASecond()
      throws IOException {
    process.recoveryIsDue = true;
    lifecycle.start();

    lifecycle.onFailure(new NullPointerException());
    assertThat(lifecycle.state()).isEqualTo(MEMBER);
    lifecycle.onFailure(new NullPointerException());
    assertThat(lifecycle.state()).isEqualTo(REJOINING);
  }

  @Test
  void aRecoveryGivesUpALogThatIsLost() throws IOException {
    process.recoveryIsDue = true;
    process.failuresToOpen.add(Log.lost("it is damaged"));
    lifecycle.start();

    assertThat(lifecycle.state()).isEqualTo(REJOINING);
    assertThat(process.steps).containsExactly("member", "close", "report failure", "rejoin");
  }

  @ParameterizedTest
  @MethodSource("aLostLogAndABug")
  void outsideARecoveryALostLogOrABugStopsTheReplica(RuntimeException failure) {
    process.failuresToOpen.add(failure);

    assertThatThrownBy(lifecycle::start).isSameAs(failure);
    assertThat(process.steps).containsExactly("member");
  }

  @Test
  void aReplicaWithALostLogAndStagedKeysTriesEachSetUntilAnEpochBegins() throws IOException {
    process.hasStagedKeys = true;
    process.failuresToOpen.add(Log.lost("it is damaged"));
    lifecycle.start();
    lifecycle.onJoinTimeout();
    assertThat(lifecycle.state()).isEqualTo(JOINING);

    lifecycle.onLaterEpochs(process.epochs());
    assertThat(lifecycle.state()).isEqualTo(MEMBER);
    assertThat(process.steps)
        .containsExactly(
            "member",
            "close",
            "report failure",
            "join 0",
            "close",
            "join 1",
            "record epochs",
            "close",
            "member");
  }

  @Test
  void aRecoveryAsksForItsIdBackIfItsStagedKeysTurnOutDamaged() throws IOException {
    process.recoveryIsDue = true;
    process.promotionDamagesKeys = true;
    lifecycle.start();

    assertThat(process.steps).containsExactly("rejoin");
  }

  @Test
  void aModeThatFailsToCloseIsNotOpenedAgain() throws IOException {
    lifecycle.start();
    process.closingFails = true;

    assertThatThrownBy(() -> lifecycle.onLaterEpochs(process.epochs()))
        .hasMessage("a sync has failed");
    assertThatThrownBy(() -> lifecycle.onFailure(new StateDamageException("a checksum")))
        .hasMessage("a sync has failed");
    assertThatThrownBy(lifecycle::onMayRecover).hasMessage("a sync has failed");
    assertThat(process.recoveryIsDue).isTrue();
    assertThat(process.steps).containsExactly("member", "record epochs");
  }

  @Test
  void knownWrongEntriesAreDeletedAndAnyOtherDamageSetsTheStateAside() throws IOException {
    lifecycle.start();
    lifecycle.onFailure(new StateDamageException("a value", List.of(Bytes.utf8("key"))));
    lifecycle.onFailure(new StateDamageException("a checksum"));

    assertThat(process.steps)
        .containsExactly(
            "member", "close", "delete entries", "member", "close", "set state aside", "member");
  }

  @Test
  void theFourthRepairWithinAnHourStopsTheReplica() throws IOException {
    StateDamageException damage = new StateDamageException("a checksum");
    lifecycle.start();
    lifecycle.onFailure(damage);
    process.nowMillis += 3_600_001;
    for (int repair = 0; repair < 3; repair++) {
      lifecycle.onFailure(damage);
    }

    assertThatThrownBy(() -> lifecycle.onFailure(damage))
        .hasMessageContaining("again after 3 repairs");
  }

  @Test
  void aReplicaThatNothingRestartsRecoversWithinItsProcess() throws IOException {
    lifecycle.start();
    lifecycle.onMayRecover();

    assertThat(process.steps).containsExactly("member", "close", "member", "renew keys");
  }

  /** A member of epoch 0. */
  private static final class FakeProcess
      implements ReplicaProcess, Membership, RecoveryStorage, Clock {
    final List<String> steps = new ArrayList<>();
    final Deque<RuntimeException> failuresToOpen = new ArrayDeque<>();
    final SimKeys keys = new SimKeys(
        ProtocolKind.MINBFT,
        1,
        0,
        CheckpointInterval.DEFAULT,
        UsigForm.HMAC,
        0,
        UsigBackend.DAEMON);
    boolean recoveryIsDue;
    boolean hasStagedKeys;
    boolean closingFails;
    boolean promotionDamagesKeys;
    boolean keysAreIntact = true;
    long nowMillis;

    @Override
    public Membership membership() {
      return this;
    }

    @Override
    public void recordEpochs(EpochChain later) {
      steps.add("record epochs");
    }

    @Override
    public void promoteStaged(boolean withEmptyLog) {
      assertThat(withEmptyLog).isFalse();
      keysAreIntact = !promotionDamagesKeys;
    }

    @Override
    public Replica openMember() {
      steps.add("member");
      if (!failuresToOpen.isEmpty()) {
        throw failuresToOpen.remove();
      }
      return null;
    }

    @Override
    public PublicKeys requestKeyRenewal() {
      steps.add("renew keys");
      return keys.newKeys();
    }

    @Override
    public PublicKeys openRejoining() {
      steps.add("rejoin");
      return keys.newKeys();
    }

    @Override
    public void openJoining(int attempt) {
      steps.add("join " + attempt);
    }

    @Override
    public void openRetiring() {
      steps.add("retire");
    }

    @Override
    public void closeMode() {
      if (closingFails) {
        throw new FatalException("a sync has failed");
      }
      steps.add("close");
    }

    @Override
    public boolean deleteWrongEntries(StateDamageException damage) {
      return steps.add("delete entries");
    }

    @Override
    public void setStateAside(StateDamageException damage) {
      steps.add("set state aside");
    }

    @Override
    public void markRetired() {
      steps.add("mark retired");
    }

    @Override
    public boolean markStoppedForRecovery() {
      recoveryIsDue = true;
      return false;
    }

    @Override
    public void onStateDamaged(StateDamageException damage) {}

    @Override
    public void onFailureSurvived(RuntimeException cause) {
      steps.add("report failure");
    }

    @Override
    public ReplicaId id() {
      return SELF;
    }

    @Override
    public EpochChain epochs() {
      return EpochChain.of(keys.cluster());
    }

    @Override
    public boolean usesKeysOf(ClusterConfig cluster) {
      return true;
    }

    @Override
    public boolean stagedKeysAreNamed() {
      return false;
    }

    @Override
    public boolean stagedKeysRestartStream() {
      return false;
    }

    @Override
    public boolean getsNewCounter() {
      return false;
    }

    @Override
    public boolean hasStagedKeys() {
      return hasStagedKeys;
    }

    @Override
    public boolean hasIntactMemberKeys() {
      return keysAreIntact;
    }

    @Override
    public Optional<ClusterConfig> lastConfigAsMember() {
      return Optional.of(keys.cluster());
    }

    @Override
    public boolean isFormerMember() {
      return false;
    }

    @Override
    public boolean hasUnpinnedCounter() {
      return false;
    }

    @Override
    public boolean hasRetired() {
      return false;
    }

    @Override
    public boolean isDue() {
      return recoveryIsDue;
    }

    @Override
    public long downtimeMillis() {
      return 0;
    }

    @Override
    public LastRecovery last() {
      return new LastRecovery(0, "");
    }

    @Override
    public void finish(LastRecovery ended) {
      recoveryIsDue = false;
    }

    @Override
    public long wallMillis() {
      return nowMillis;
    }

    @Override
    public long elapsedMillis() {
      return nowMillis;
    }
  }
}
