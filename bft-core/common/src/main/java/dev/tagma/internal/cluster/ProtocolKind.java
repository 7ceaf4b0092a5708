package dev.tagma.internal.cluster;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.EnumNames;

/**
 * The replication protocols, each with the replica counts and quorum sizes that clients and the
 * configuration need to know.
 */
public enum ProtocolKind {
  PBFT("pbft", 3, 2),
  ZYZZYVA("zyzzyva", 3, 3),
  ZYZZYVA5("zyzzyva", 5, 4),
  MINBFT("minbft", 2, 2),
  MINZYZZYVA("minbft", 2, 2);

  private static final int PBFT_MAX_SLOTS_TIMES_REPLICAS = 16_384;

  private final String module;
  private final int replicasPerFault;
  private final int fastRepliesPerFault;

  ProtocolKind(String module, int replicasPerFault, int fastRepliesPerFault) {
    this.module = module;
    this.replicasPerFault = replicasPerFault;
    this.fastRepliesPerFault = fastRepliesPerFault;
  }

  /** Returns the Maven artifact that implements this protocol. */
  public String artifact() {
    return "dev.tagma:tagma-" + module;
  }

  /**
   * Returns n, the number of replicas that this protocol needs to tolerate {@code f} faulty ones:
   * 2f+1, 3f+1 or 5f+1.
   */
  public int replicas(int f) {
    return replicasPerFault * f + 1;
  }

  /**
   * Returns how many equal speculative replies complete a call on the fast path: 2f+1 under PBFT,
   * 4f+1 under Zyzzyva5, and all n under the other protocols. See section 6.1 of the PBFT paper
   * (Castro and Liskov, 2002), and sections 4.3.2 and 4.4.1 of Kotla's xBFT (2008).
   */
  public int fastQuorum(int f) {
    return fastRepliesPerFault * f + 1;
  }

  /**
   * Returns how many equal answers complete a one-round read: 4f+1 under Zyzzyva5, and all n under
   * the other protocols. The PBFT paper, section 6.1, needs only 2f+1, but here a completed command
   * may have run on just one correct replica.
   */
  public int readQuorum(int f) {
    return speculates() ? fastQuorum(f) : replicas(f);
  }

  /**
   * Returns whether replicas reply without first exchanging votes, and make a slot final only on
   * demand. That holds for Zyzzyva, Zyzzyva5 and MinZyzzyva.
   */
  public boolean speculates() {
    return this != MINBFT && this != PBFT;
  }

  /**
   * Returns whether replicas execute slots that are not final yet, which a view change may undo.
   */
  public boolean mayRollBack() {
    return this != MINBFT;
  }

  /** Returns whether this protocol is safe only with a trusted counter on each replica. */
  public boolean needsUsig() {
    return replicasPerFault == 2;
  }

  /**
   * Returns the most replicas that may be witnesses: {@code n - (2f + 1)}, since 2f+1 must execute.
   * See Kotla's xBFT, section 4.4.
   */
  public int maxWitnesses(int f) {
    return replicas(f) - (2 * f + 1);
  }

  /**
   * Throws {@link ConfigException} unless the given number of replicas is exactly what this
   * protocol needs for {@code f}.
   */
  public void checkReplicas(int f, int given) {
    if (given != replicas(f)) {
      throw new ConfigException("%s with f=%s needs exactly %s replicas, but %s are given"
          .formatted(EnumNames.of(this), f, replicas(f), given));
    }
  }

  /**
   * Throws {@link ConfigException} if the checkpoint interval is so long that PBFT's NEW-VIEW,
   * which holds every replica's VIEW-CHANGE, might not fit in a message. The limit is {@code 16,384
   * / n} slots, such as 1,638 for f=3. Other protocols have no such limit.
   */
  public void checkCheckpointInterval(int f, CheckpointInterval checkpointInterval) {
    int maxSlots = PBFT_MAX_SLOTS_TIMES_REPLICAS / replicas(f);
    ConfigException.require(
        this != PBFT || checkpointInterval.slots() <= maxSlots,
        "pbft with f=" + f + " allows checkpoint-slots up to " + maxSlots);
  }

  /**
   * Returns the given number of witnesses, or throws {@link ConfigException} if it is negative or
   * above {@link #maxWitnesses}.
   */
  public int checkWitnesses(int f, int given) {
    if (given < 0 || given > maxWitnesses(f)) {
      throw new ConfigException(
          "%s with f=%s can have %s witnesses, not %s: %s replicas must execute"
              .formatted(
                  EnumNames.of(this),
                  f,
                  maxWitnesses(f) == 0 ? "no" : "from 0 to " + maxWitnesses(f),
                  given,
                  2 * f + 1));
    }
    return given;
  }
}
