package dev.tagma.internal.conformance;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;

/** What the scripts of recoveries share. */
public final class Recoveries {
  private Recoveries() {}

  /** Returns a running cluster with f=1, and the timers that users get. */
  static Script cluster(ProtocolKind protocol, UsigBackend backend) {
    return cluster(protocol, backend, UsigForm.usual(protocol));
  }

  static Script cluster(ProtocolKind protocol, UsigBackend backend, UsigForm form) {
    return cluster(protocol, backend, form, ExecutionRules.LATEST);
  }

  public static Script cluster(ProtocolKind protocol, ExecutionRules rules) {
    return cluster(protocol, UsigBackend.DAEMON, UsigForm.usual(protocol), rules);
  }

  private static Script cluster(
      ProtocolKind protocol, UsigBackend backend, UsigForm form, ExecutionRules rules) {
    return new Script(
            new SimKeys(
                protocol,
                1,
                0,
                new Cadence(Script.INTERVAL, Cadence.MAX_BYTES),
                form,
                0,
                backend,
                rules),
            1,
            Environment.DEFAULT_TIMEOUT_MILLIS)
        .startAllBut();
  }

  /** Returns the report of a machine's next recovery. */
  public static String awaitReport(Script script, SimReplica machine) {
    int before = machine.recovery().reports().size();
    script.sim.await("it has recovered", () -> machine.recovery().reports().size() > before);
    return machine.recovery().reports().get(before);
  }
}
