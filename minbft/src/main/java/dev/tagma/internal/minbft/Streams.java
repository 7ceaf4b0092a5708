package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.Certified;
import java.util.List;
import java.util.function.ToLongFunction;

/** Every replica's stream. */
final class Streams {
  private final List<ReplicaStream> streams;

  Streams(Cluster cluster) {
    streams = cluster.members().stream()
        .map(member ->
            new ReplicaStream(member.id(), member.usigStart(), cluster.cadence().window()))
        .toList();
  }

  ReplicaStream of(ReplicaId replica) {
    return streams.get(replica.index());
  }

  List<ReplicaStream> all() {
    return streams;
  }

  /** Returns a counter value of each stream, in the order of the replicas. */
  List<Long> counters(ToLongFunction<ReplicaStream> counter) {
    return streams.stream().map(counter::applyAsLong).toList();
  }

  boolean holds(Certified certified) {
    Bundle bundle = certified.bundle();
    return bundle.sender().index() < streams.size()
        && certified.equals(of(bundle.sender()).find(bundle.counter()));
  }
}
