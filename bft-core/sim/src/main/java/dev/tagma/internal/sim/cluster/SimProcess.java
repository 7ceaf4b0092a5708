package dev.tagma.internal.sim.cluster;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.lifecycle.LifecycleState;
import dev.tagma.internal.lifecycle.Membership;
import dev.tagma.internal.lifecycle.RecoveryDriver;
import dev.tagma.internal.lifecycle.ReplicaLifecycle;
import dev.tagma.internal.lifecycle.ReplicaProcess;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.StateDamageException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The process of a {@link SimReplica}, from one start until it dies. It drives the same
 * {@link ReplicaLifecycle} as the real server, and does that life cycle's I/O on the simulated
 * machine.
 */
final class SimProcess implements ReplicaProcess {
  private final Simulation sim;
  private final SimReplica machine;
  private final SimMembership membership;
  private final SimTiming timing;
  private final RecoveryDriver recoveries;
  private final ReplicaLifecycle lifecycle;
  private @Nullable SimMode mode;

  SimProcess(Simulation sim, SimReplica machine, SimMembership membership, SimTiming timing) {
    this.sim = sim;
    this.machine = machine;
    this.membership = membership;
    this.timing = timing;
    recoveries = new RecoveryDriver(
        machine.id(), machine.recovery(), timing.clock(), (running, ended) -> {});
    lifecycle = new ReplicaLifecycle(this, recoveries, timing.clock());
  }

  Optional<SimMode> mode() {
    return Optional.ofNullable(mode);
  }

  LifecycleState state() {
    return lifecycle.state();
  }

  RecoveryDriver recoveries() {
    return recoveries;
  }

  /**
   * Delivers an event to the life cycle. The process dies if the life cycle ends or fails, or at a
   * crash point.
   */
  void deliver(ReplicaLifecycle.Event event) {
    try {
      event.deliverTo(lifecycle);
    } catch (CrashPoint.SimulatedCrashError crash) {
      machine.onCrashPoint();
      return;
    } catch (IOException e) {
      machine.onFailure(new UncheckedIOException(e));
      return;
    } catch (RuntimeException failure) {
      machine.onFailure(failure);
      return;
    }
    if (lifecycle.state().hasEnded()) {
      machine.kill();
      if (lifecycle.state() == LifecycleState.AWAITING_RESTART) {
        machine.start();
      }
    }
  }

  @Override
  public Membership membership() {
    return membership;
  }

  @Override
  public void recordEpochs(EpochChain later) {
    membership.recordEpochs(later);
  }

  @Override
  public void promoteStaged(boolean withEmptyLog) {
    if (withEmptyLog) {
      machine.emptyLog();
    }
    membership.useNamedKeys();
  }

  @Override
  public Replica openMember() throws IOException {
    return newMode().openMember();
  }

  @Override
  public PublicKeys requestKeyRenewal() {
    PublicKeys fresh = sim.keys().newKeys();
    membership.stage(fresh, false);
    requireNonNull(mode).renewKeys(fresh);
    return fresh;
  }

  @Override
  public PublicKeys openRejoining() {
    PublicKeys fresh = sim.keys().newKeys();
    membership.stage(fresh, true);
    newMode().openRejoining(fresh);
    return fresh;
  }

  @Override
  public void openJoining(int attempt) {
    List<PublicKeys> staged = membership.stagedKeys();
    newMode().openJoining(staged.get(Math.floorMod(-1 - attempt, staged.size())));
  }

  @Override
  public void openRetiring() {
    newMode().openRetiring();
  }

  @Override
  public void closeMode() {
    mode().ifPresent(SimMode::close);
    mode = null;
  }

  @Override
  public boolean deleteWrongEntries(StateDamageException damage) {
    return StoredState.deleteWrongEntries(machine.store(), damage);
  }

  @Override
  public void setStateAside(StateDamageException damage) {
    machine.stateRepair().setStateAside();
  }

  @Override
  public void markRetired() {
    membership.markRetired();
  }

  /**
   * Replicas with even ids are restarted, and the others recover within their process, so that both
   * ways run.
   */
  @Override
  public boolean markStoppedForRecovery() {
    machine.recovery().markDue(false);
    return machine.id().index() % 2 == 0;
  }

  /** A replica that damages its own state would repair it unnoticed, so that fails the run. */
  @Override
  public void onStateDamaged(StateDamageException damage) {
    ViolationError.check(
        machine.store().wasDamaged()
            || machine.recovery().isSuspect()
            || machine.build().isByzantine(),
        ViolationError.Property.AGREE,
        () -> machine.id() + " has found damage that nobody caused: " + damage.getMessage());
    machine.stateRepair().onDamage(damage);
  }

  /**
   * Rethrows the failure, which ends the process, unless the machine is marked as possibly tampered
   * with. A real replica would stay up, which could hide a bug from the run.
   */
  @Override
  public void onFailureSurvived(RuntimeException cause) {
    if (!machine.recovery().isSuspect()) {
      throw cause;
    }
  }

  private SimMode newMode() {
    mode = new SimMode(sim, machine, this, timing);
    return mode;
  }
}
