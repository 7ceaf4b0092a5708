package dev.tagma.internal.cluster;

import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;

/** The protocols, with the numbers that clients and the configuration need of each. */
public enum ProtocolKind {
  PBFT("pbft", 3, 2),
  ZYZZYVA("zyzzyva", 3, 3),
  ZYZZYVA5("zyzzyva", 5, 4),
  MINBFT("minbft", 2, 2),
  MINZYZZYVA("minbft", 2, 2);

  private static final int PBFT_SLOTS_OF_ALL_REPLICAS = 16_384;

  private final String module;
  private final int replicasPerFault;
  private final int fastRepliesPerFault;

  ProtocolKind(String module, int replicasPerFault, int fastRepliesPerFault) {
    this.module = module;
    this.replicasPerFault = replicasPerFault;
    this.fastRepliesPerFault = fastRepliesPerFault;
  }

  /** Returns the Maven artifact that implements it. */
  public String artifact() {
    return "dev.tagma:tagma-" + module;
  }

  /** Returns how many replicas tolerate {@code f} faulty ones. */
  public int replicas(int f) {
    return replicasPerFault * f + 1;
  }

  /** Returns how many equal speculative or tentative replies complete a call. */
  public int fastQuorum(int f) {
    return fastRepliesPerFault * f + 1;
  }

  /** Returns how many equal answers complete a one-round read. */
  public int readQuorum(int f) {
    return speculates() ? fastQuorum(f) : replicas(f);
  }

  /**
   * Returns whether replicas reply without hearing each other, and settle a slot only when that is
   * needed.
   */
  public boolean speculates() {
    return this != MINBFT && this != PBFT;
  }

  /** Returns whether replicas execute slots that are not final yet. */
  public boolean mayRollBack() {
    return this != MINBFT;
  }

  /** Returns whether it is safe only with a trusted counter. */
  public boolean needsUsig() {
    return replicasPerFault == 2;
  }

  /** Returns how many replicas may be witnesses, which leaves 2f+1 to execute. */
  public int maxWitnesses(int f) {
    return replicas(f) - (2 * f + 1);
  }

  /** Refuses any other number of replicas than the protocol's. */
  public void checkReplicas(int f, int given) {
    if (given != replicas(f)) {
      throw new ConfigException("%s with f=%s needs exactly %s replicas, but %s are given"
          .formatted(Spelling.of(this), f, replicas(f), given));
    }
  }

  /**
   * Refuses a window for which PBFT's NEW-VIEW, which holds every VIEW-CHANGE, might not fit in a
   * message.
   */
  public void checkCadence(int f, Cadence cadence) {
    int most = PBFT_SLOTS_OF_ALL_REPLICAS / replicas(f);
    ConfigException.require(
        this != PBFT || cadence.slots() <= most,
        "pbft with f=" + f + " allows checkpoint-slots up to " + most);
  }

  public int checkWitnesses(int f, int given) {
    if (given < 0 || given > maxWitnesses(f)) {
      throw new ConfigException(
          "%s with f=%s can have %s witnesses, not %s: %s replicas must execute"
              .formatted(
                  Spelling.of(this),
                  f,
                  maxWitnesses(f) == 0 ? "no" : "from 0 to " + maxWitnesses(f),
                  given,
                  2 * f + 1));
    }
    return given;
  }
}
