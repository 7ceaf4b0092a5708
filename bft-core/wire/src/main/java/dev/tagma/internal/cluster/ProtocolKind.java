package dev.tagma.internal.cluster;

import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;

/** The protocols, with the numbers that clients and the configuration need of each. */
public enum ProtocolKind {
  MINBFT;

  /** Returns how many replicas tolerate {@code f} faulty ones. */
  public int replicas(int f) {
    return 2 * f + 1;
  }

  /** Refuses any other number of replicas than the protocol's. */
  public void checkReplicas(int f, int given) {
    if (given != replicas(f)) {
      throw new ConfigException("%s with f=%s needs exactly %s replicas, but %s are given"
          .formatted(Spelling.of(this), f, replicas(f), given));
    }
  }
}
