package dev.tagma.internal.sim.script;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;

/** Helpers for the scripted tests of proactive recovery. */
public final class RecoveryScripts {
  private RecoveryScripts() {}

  /**
   * Returns a running cluster with f=1, the default timeout, and trusted counters of the given back
   * end.
   */
  public static ScriptedCluster startCluster(ProtocolKind protocol, UsigBackend backend) {
    return startCluster(protocol, backend, UsigForm.defaultFor(protocol));
  }

  public static ScriptedCluster startCluster(
      ProtocolKind protocol, UsigBackend backend, UsigForm form) {
    return startCluster(protocol, backend, form, ExecutionRules.LATEST);
  }

  public static ScriptedCluster startCluster(ProtocolKind protocol, ExecutionRules rules) {
    return startCluster(protocol, UsigBackend.DAEMON, UsigForm.defaultFor(protocol), rules);
  }

  private static ScriptedCluster startCluster(
      ProtocolKind protocol, UsigBackend backend, UsigForm form, ExecutionRules rules) {
    return new ScriptedCluster(
            new SimKeys(
                protocol,
                1,
                0,
                new CheckpointInterval(ScriptedCluster.INTERVAL, CheckpointInterval.MAX_BYTES),
                form,
                0,
                backend,
                rules),
            1,
            OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS)
        .startAllBut();
  }

  /**
   * Runs the simulation until a machine finishes its next recovery, and returns the report of that
   * recovery.
   */
  public static String awaitReport(ScriptedCluster script, SimReplica machine) {
    int before = machine.recovery().reports().size();
    script.sim.await(
        "the replica has recovered", () -> machine.recovery().reports().size() > before);
    return machine.recovery().reports().get(before);
  }
}
