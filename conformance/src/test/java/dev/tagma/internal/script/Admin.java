package dev.tagma.internal.script;

import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.sim.Plan;
import dev.tagma.internal.sim.SimOperator;

/** A script's admin. */
public final class Admin {
  public final SimOperator operator;
  private final Script script;

  public Admin(Script script) {
    this.script = script;
    operator = new SimOperator(script.sim);
  }

  public Plan plan() {
    return new Plan(script.sim);
  }

  /** Asks the replicas about a plan, and returns its decree. Silent ones keep their counters. */
  public Decree.Reconfigure prepare(Plan plan) {
    return prepare(plan, 1_000);
  }

  /** Does the same, for a decree that must be ordered within so many slots. */
  public Decree.Reconfigure prepare(Plan plan, long slots) {
    SimOperator.Poll poll = operator.ask(plan, slots);
    script.sim.await("f+1 replicas are ready", poll::hasQuorum);
    script.sim.scheduler().runFor(150);
    poll.close();
    return poll.decree();
  }

  public Outcome order(Decree decree) {
    return script.sim.await(operator.submit(decree, outcome -> {}));
  }

  /** Submits a decree, and returns once some process has the proof of the next epoch. */
  public void enact(Decree.Reconfigure decree) {
    operator.submit(decree, outcome -> {});
    script.sim.await(
        "the epoch has ended", () -> script.cluster().epoch() == decree.change().epoch());
  }

  /** Carries out a plan, and lets all that follows from it happen. */
  public void reconfigure(Plan plan) {
    enact(prepare(plan));
    script.settle();
  }
}
