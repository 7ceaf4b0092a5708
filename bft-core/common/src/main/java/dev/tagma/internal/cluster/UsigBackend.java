package dev.tagma.internal.cluster;

/** Where a replica's trusted counter and the counter's key are kept. */
public enum UsigBackend {
  /**
   * In the replica's own JVM. At each start the counter continues from the last value in the
   * replica's log, so it protects neither against an intruder nor against a folder that was
   * restored from a copy.
   */
  NONSECURE,
  /** In a daemon process that runs as another user than the replica. */
  DAEMON,
  /** In the counter daemon, running in dom0 of the Xen host on which the replica is a guest. */
  XEN,
  /** In a TPM 1.2. */
  TPM12,
  /** In a TPM 2.0. */
  TPM2;

  /**
   * Returns the default back end for a protocol: the daemon if the protocol's safety depends on the
   * counter, and otherwise the nonsecure one.
   */
  public static UsigBackend defaultFor(ProtocolKind protocol) {
    return protocol.needsUsig() ? DAEMON : NONSECURE;
  }

  public boolean isTpm() {
    return this == TPM12 || this == TPM2;
  }
}
