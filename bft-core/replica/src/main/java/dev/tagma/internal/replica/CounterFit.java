package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Halt;

/** Checks that a trusted counter stands where a replica's log says. */
final class CounterFit {
  private CounterFit() {}

  /** See {@link dev.tagma.internal.protocol.Host#openUsig}. */
  static void require(
      Usig opened, long certified, long requested, Cluster cluster, ReplicaId self) {
    // Under execution version 1 a liar can raise a silent replica's start value by a window in each
    // epoch. No value up to it means anything in this epoch, so the counter spends them.
    if (certified == cluster.member(self).usigStart()) {
      if (certified - opened.counter()
          > Math.max(1, cluster.epoch()) * cluster.cadence().window()) {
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
      throw new Halt(
          "the trusted counter is at " + opened.counter() + ", behind the log, which is at "
              + certified + ". It was reset or replaced; give this replica its own counter back");
    }
  }
}
