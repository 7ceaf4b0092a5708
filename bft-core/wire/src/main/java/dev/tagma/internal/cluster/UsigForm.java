package dev.tagma.internal.cluster;

/** How a trusted counter's certificates are made and checked. */
public enum UsigForm {
  /** With one secret key that all the cluster's counters share. */
  HMAC,
  /** With a key of each counter's own, so that anyone can check them. */
  SIGNATURE
}
