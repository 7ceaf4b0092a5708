package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ClusterConfig;

/** Opens a replica's trusted counter. */
@FunctionalInterface
public interface UsigOpener {
  /**
   * Opens the counter.
   *
   * @param nonsecureValue the value from which a nonsecure counter continues, since such a counter
   *     stores nothing. Every other counter knows its own value, and ignores this one
   */
  Usig open(long nonsecureValue);

  /**
   * Opens a counter that certifies a stream.
   *
   * @param certified the highest counter value that the log shows to have been certified
   */
  default Usig openForStream(long certified) {
    return open(certified);
  }

  /**
   * Opens a counter that certifies only key renewals. No log records its value, so a nonsecure
   * counter continues from the epoch's number, which every key renewal raises.
   */
  default Usig openForRenewals(ClusterConfig cluster) {
    return open(cluster.epoch());
  }
}
