package dev.tagma.internal.cluster;

/** Where a replica's trusted counter and its key live. */
public enum UsigBackend {
  /** In the replica's own JVM, where they are safe from bugs but not from an intruder. */
  NONSECURE,
  /** In a process of another user. */
  DAEMON,
  /** In that daemon, in the dom0 of the host whose guest the replica is. */
  XEN,
  TPM12,
  TPM2;

  public boolean isTpm() {
    return this == TPM12 || this == TPM2;
  }
}
