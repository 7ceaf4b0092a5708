package dev.tagma.internal.conformance;

import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;

/** Takes over a replica of any protocol. */
final class Intruders {
  private Intruders() {}

  static Intruder takeOver(Script script, int index) {
    return switch (script.cluster().protocol()) {
      case MINBFT, MINZYZZYVA -> new dev.tagma.internal.minbft.Faulty(script, index);
      case PBFT, ZYZZYVA, ZYZZYVA5 -> new dev.tagma.internal.zyzzyva.Faulty(script, index);
    };
  }
}
