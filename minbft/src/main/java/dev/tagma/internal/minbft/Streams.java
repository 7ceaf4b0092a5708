package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.List;
import java.util.function.ToLongFunction;

/** Every replica's stream. */
final class Streams {
  private final List<VoteStream> streams;

  Streams(Cluster cluster) {
    streams = cluster.replicas().stream()
        .map(replica -> new VoteStream(replica, cluster.cadence().window()))
        .toList();
  }

  VoteStream of(ReplicaId replica) {
    return streams.get(replica.index());
  }

  List<VoteStream> all() {
    return streams;
  }

  /** Returns a counter value of each stream, in the order of the replicas. */
  List<Long> counters(ToLongFunction<VoteStream> counter) {
    return streams.stream().map(counter::applyAsLong).toList();
  }
}
