package dev.tagma.internal.replica.ordering;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.usig.Usig;

/** Checks at a replica's start that the value of its trusted counter agrees with its log. */
final class CounterCheck {
  private CounterCheck() {}

  /**
   * Stops the replica unless the counter's value lies between {@code certified} and
   * {@code requested}. A counter that is a little short of the epoch's start value is first
   * advanced to that value. See {@link dev.tagma.internal.protocol.Host#openUsig} for the
   * parameters.
   */
  static void require(
      Usig opened, long certified, long requested, ClusterConfig cluster, ReplicaId self) {
    // Under execution version 1, a Byzantine replica can raise a silent replica's start value by
    // one window in each epoch. Values up to the start value mean nothing in this epoch, so the
    // counter skips them by certifying an empty message.
    if (certified == cluster.member(self).usigStart()) {
      if (certified - opened.counter()
          > Math.max(1, cluster.epoch()) * cluster.checkpointInterval().window()) {
        throw Log.lost("the trusted counter is at " + opened.counter() + ", far short of "
            + certified + ", where this epoch has its stream begin");
      }
      while (opened.counter() < certified) {
        opened.createUi(opened.counter() + 1, Digest.of(Bytes.EMPTY));
      }
    }
    if (opened.counter() > requested) {
      throw Log.lost("the trusted counter is at " + opened.counter() + ", but the log ends at "
          + requested
          + (requested == 0 ? " (if it has served another cluster, 'tagma enrol' a new one)" : ""));
    }
    if (opened.counter() < certified) {
      throw new FatalException(
          "the trusted counter is at " + opened.counter() + ", behind the log, which is at "
              + certified + ". It was reset or replaced; give this replica its own counter back");
    }
  }
}
