package dev.tagma.internal.cluster;

/** Where a replica's trusted counter and its key live. */
public enum UsigBackend {
  /**
   * In the replica's own JVM. It goes on from the replica's log, so it stops neither an intruder
   * nor a folder that was put back from a copy.
   */
  NONSECURE,
  /** In a process of another user. */
  DAEMON,
  /** In that daemon, in the dom0 of the host whose guest the replica is. */
  XEN,
  TPM12,
  TPM2;

  /** Returns the default. It is nonsecure only where no result depends on the counter. */
  public static UsigBackend usual(ProtocolKind protocol) {
    return protocol.needsUsig() ? DAEMON : NONSECURE;
  }

  public boolean isTpm() {
    return this == TPM12 || this == TPM2;
  }
}
