package dev.tagma.internal.conformance;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;

/** Takes over a replica of any protocol. */
final class Intruders {
  private Intruders() {}

  static Intruder takeOver(Script script, int index) {
    return switch (script.cluster().protocol()) {
      case MINBFT, MINZYZZYVA -> new dev.tagma.internal.minbft.Faulty(script, index);
      case PBFT -> new dev.tagma.internal.pbft.Faulty(script, index);
      case ZYZZYVA, ZYZZYVA5 -> new dev.tagma.internal.zyzzyva.Faulty(script, index);
    };
  }

  /** Returns the fewest backups that run a slot which a faulty primary gives only to them. */
  static int[] fewestBackups(Script script) {
    return script.cluster().protocol() == ProtocolKind.PBFT ? new int[] {1, 3} : new int[] {1};
  }
}
