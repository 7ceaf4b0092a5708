package dev.tagma.internal.usig;

/** Where a replica's counter and its key live. */
public enum UsigBackend {
  /** In the replica's own JVM, where they are safe from bugs but not from an intruder. */
  NONSECURE
}
