package dev.tagma.internal.sim.script;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.sim.fault.SimOperator;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;

/**
 * The admin of a {@link ScriptedCluster}, with methods that run the simulation until a step of a
 * reconfiguration is done.
 */
public final class ScriptedAdmin {
  public final SimOperator operator;
  private final ScriptedCluster script;

  public ScriptedAdmin(ScriptedCluster script) {
    this.script = script;
    operator = new SimOperator(script.sim);
  }

  public SimReconfigurationPlan plan() {
    return new SimReconfigurationPlan(script.sim);
  }

  /**
   * Polls the replicas about a plan, and returns its admin command. Replicas that do not answer
   * keep their trusted counters.
   */
  public AdminCommand.Reconfigure prepare(SimReconfigurationPlan plan) {
    return prepare(plan, 1_000);
  }

  /**
   * Polls the replicas about a plan, and returns an admin command that is valid only if it is
   * ordered within the next {@code slots} slots.
   */
  public AdminCommand.Reconfigure prepare(SimReconfigurationPlan plan, long slots) {
    SimOperator.ReadinessPoll poll = operator.pollReadiness(plan.change(), slots);
    script.sim.await("f+1 replicas are ready", poll::hasQuorum);
    script.sim.scheduler().runFor(150);
    poll.close();
    return poll.toCommand(plan);
  }

  public CallOutcome submitAndAwaitOutcome(AdminCommand command) {
    return script.sim.await(operator.submit(command, outcome -> {}));
  }

  /** Submits a reconfiguration, and returns once some process has the epoch certificate for it. */
  public void submitAndAwaitEpoch(AdminCommand.Reconfigure command) {
    operator.submit(command, outcome -> {});
    script.sim.await(
        "the epoch has ended",
        () -> script.cluster().epoch() == command.change().epoch());
  }

  /**
   * Carries out a plan, and then runs the simulation briefly so that the replicas can enter the new
   * epoch.
   */
  public void reconfigure(SimReconfigurationPlan plan) {
    submitAndAwaitEpoch(prepare(plan));
    script.runBriefly();
  }
}
