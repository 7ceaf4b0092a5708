package dev.tagma.internal.conformance;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;

/**
 * Factory of the {@link ScriptedIntruder} that speaks the cluster's protocol, for attacks that are
 * written once for all protocols.
 */
final class ScriptedIntruders {
  private ScriptedIntruders() {}

  /**
   * Stops a replica for good, and returns an intruder that has its keys and sends what the test
   * tells it to.
   */
  static ScriptedIntruder takeOver(ScriptedCluster script, int index) {
    return switch (script.cluster().protocol()) {
      case MINBFT, MINZYZZYVA -> new dev.tagma.internal.minbft.ByzantineMinBft(script, index);
      case PBFT -> new dev.tagma.internal.pbft.ByzantinePbft(script, index);
      case ZYZZYVA, ZYZZYVA5 -> new dev.tagma.internal.zyzzyva.ByzantineZyzzyva(script, index);
    };
  }

  /**
   * Returns the smallest set of backups that execute a slot which a Byzantine primary proposes only
   * to them, with f=1. Under PBFT a slot must first prepare, which takes two backups. Replica 2 is
   * never among them.
   */
  static int[] fewestBackups(ScriptedCluster script) {
    return script.cluster().protocol() == ProtocolKind.PBFT ? new int[] {1, 3} : new int[] {1};
  }
}
