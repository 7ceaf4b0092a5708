package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import java.util.stream.IntStream;

/** Many callers that each wait for a write before they make the next, each in its own process. */
final class Crowd {
  private static final int CALLERS = 48;

  private final ScriptedCluster script;
  private final List<SimClient> callers;
  private boolean isCalling;
  private long completed;
  private long slowestMillis;

  /** Opens the callers' sessions. All callers have the same identity. */
  Crowd(ScriptedCluster script) {
    this.script = script;
    callers = IntStream.range(0, CALLERS)
        .mapToObj(i -> script.sim.newClient(SimKeys.WRITERS.get(0), 600_000))
        .toList();
    script.sim.scheduler().runFor(100);
    runFor(0);
    script.network.clearRecorded();
  }

  /**
   * Lets the callers call for some time, and waits for their last calls. Each makes at least one.
   */
  void runFor(long millis) {
    completed = 0;
    slowestMillis = 0;
    isCalling = true;
    callers.forEach(this::call);
    script.sim.scheduler().runFor(millis);
    isCalling = false;
    script.sim.await(
        "the crowd's calls have ended",
        () -> callers.stream().allMatch(caller -> caller.outstanding() == 0));
    script.oracle.verify();
  }

  /** Returns how many calls the last run made. */
  long completed() {
    return completed;
  }

  /** Returns how long the slowest call of the last run took. */
  long slowestMillis() {
    return slowestMillis;
  }

  private void call(SimClient caller) {
    Scheduler scheduler = script.sim.scheduler();
    long start = scheduler.millis();
    caller.call(script.oracle.issue(null, false, 0), outcome -> {
      assertThat(outcome).isInstanceOf(CallOutcome.Done.class);
      completed++;
      slowestMillis = Math.max(slowestMillis, scheduler.millis() - start);
      scheduler.after(0, () -> {
        if (isCalling) {
          call(caller);
        }
      });
    });
  }
}
