package dev.tagma.internal.conformance;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.script.ScriptedCluster;

/** Steps that the scripts about speculative execution share. */
final class SpeculationScripts {
  private SpeculationScripts() {}

  /**
   * Drops messages so that only replica 0, the primary, executes the next slots, and a view change
   * without it discards them. Under PBFT the primary needs the backups' votes to execute, so only
   * the votes between the backups are dropped.
   */
  static void letOnlyThePrimaryRun(ScriptedCluster s) {
    if (s.cluster().protocol() == ProtocolKind.PBFT) {
      s.network.drop("123>123", dev.tagma.internal.pbft.Message.Vote.class);
    } else {
      s.isolate(0);
    }
  }
}
