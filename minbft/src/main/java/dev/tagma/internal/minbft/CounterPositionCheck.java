package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.ProtocolLog;
import dev.tagma.internal.protocol.TrustedCounter;

/** Checks at a replica's start that the value of its trusted counter agrees with its log. */
final class CounterPositionCheck {
  private CounterPositionCheck() {}

  /**
   * Stops the replica unless the counter's value lies between {@code certified} and
   * {@code requested}. Any other value means that the counter was reset, or that the log has lost
   * records.
   *
   * <p>If the log shows nothing certified after the epoch's start value, a counter that is short of
   * that value is first advanced to it. The counter may be short by one window for each epoch so
   * far.
   *
   * @param certified the highest counter value that the log shows to have been certified
   * @param requested the highest counter value for which the log shows that a certificate was
   *     requested
   */
  static void require(TrustedCounter.Opened opened, long certified, long requested, Host host) {
    ClusterConfig cluster = host.cluster();
    ProtocolLog log = host.log();
    // A replica that gives no start value gets one from its peers' reports. Under execution version
    // 1, a Byzantine peer can make that value one window too high in each epoch. Values up to the
    // start value mean nothing in this epoch, so the counter skips them by certifying an empty
    // message.
    if (certified == cluster.member(host.self()).usigStart()) {
      if (certified - opened.value()
          > Math.max(1, cluster.epoch()) * cluster.checkpointInterval().window()) {
        throw log.incomplete("the trusted counter is at " + opened.value() + ", far short of "
            + certified + ", where this epoch has its stream begin");
      }
      while (opened.value() < certified) {
        opened.skipValue();
      }
    }
    if (opened.value() > requested) {
      throw log.incomplete("the trusted counter is at " + opened.value() + ", but the log ends at "
          + requested
          + (requested == 0 ? " (if it has served another cluster, 'tagma enrol' a new one)" : ""));
    }
    if (opened.value() < certified) {
      throw new FatalException(
          "the trusted counter is at " + opened.value() + ", behind the log, which is at "
              + certified + ". It was reset or replaced; give this replica its own counter back");
    }
  }
}
