package dev.tagma.internal.replica.collect;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.reply.CollectableReply;
import java.util.ArrayList;
import java.util.List;

/** One of the primary's replies, and the MACs that backups have sent for theirs. */
final class PendingCollection {
  private final ClusterConfig cluster;
  private final CollectableReply own;
  private final long openedAtMillis;
  private final List<ToClient.ReplyMac> macs = new ArrayList<>();
  private int finalExecutors;

  /** When there were first f+1 replies, or the time of the latest while there are fewer. */
  private long lagStartMillis;

  PendingCollection(ClusterConfig cluster, CollectableReply own, long now) {
    this.cluster = cluster;
    this.own = own;
    openedAtMillis = now;
    lagStartMillis = now;
    finalExecutors = own.reply().commitLevel() == CommitLevel.FINAL ? 1 : 0;
  }

  long openedAtMillis() {
    return openedAtMillis;
  }

  /** Adds a backup's MAC, unless that backup has sent one before. */
  void add(ToClient.ReplyMac mac, long now) {
    for (ToClient.ReplyMac earlier : macs) {
      if (earlier.replica().equals(mac.replica())) {
        return;
      }
    }
    macs.add(mac);
    if (macs.size() <= cluster.f()) {
      lagStartMillis = now;
    }
    if (mac.commitLevel() == CommitLevel.FINAL && !cluster.isWitness(mac.replica())) {
      finalExecutors++;
    }
  }

  /**
   * Returns whether the replies will complete the client's calls, provided that the MACs are good,
   * which only the client can tell. That takes a fast quorum, or f+1 final replies of executors.
   */
  boolean isComplete() {
    return 1 + macs.size() >= cluster.capabilities().fastQuorum(cluster.f())
        || finalExecutors > cluster.f();
  }

  void send(long now) {
    own.link().send(new ToClient.Collected(own.reply(), macs, now - lagStartMillis).encode());
  }
}
