package dev.tagma.internal.cluster;

/**
 * The few facts about its protocol that the code shared by all protocols may ask for.
 *
 * <p>They are part of the configuration, and not methods of the running protocol, because they are
 * needed where no protocol runs. Execution and replies have stages of their own. The state machine
 * also runs offline, where the protocol's module may be absent, and must give the same bytes there.
 * A replica that has given up its log starts no protocol at all.
 */
public final class ProtocolCapabilities {
  private final ProtocolKind protocol;

  ProtocolCapabilities(ProtocolKind protocol) {
    this.protocol = protocol;
  }

  /**
   * Returns whether a slot becomes final only when someone asks for the slow path. A speculative
   * slot then counts as the primary's progress, and neither a reply nor a read waits for a commit.
   */
  public boolean commitsOnDemand() {
    return protocol.speculates();
  }

  /** Returns how many equal replies complete a call, whatever their commit levels. */
  public int fastQuorum(int f) {
    return protocol.fastQuorum(f);
  }

  /**
   * Returns whether a new epoch needs a start value for each replica. The start values are part of
   * the replicated state, so execution chooses them when a key renewal closes an epoch.
   */
  public boolean needsStartValues() {
    return protocol.needsUsig();
  }

  /**
   * Returns whether a replica's log must account for every value of its trusted counter. A replica
   * that certifies anything without its log can then never use that log again.
   */
  public boolean logsEveryCounterValue() {
    return protocol.needsUsig();
  }
}
