package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import java.util.List;
import java.util.function.ToLongFunction;

/** The streams of all replicas, including this replica's own, as this replica has received them. */
final class Streams {
  private final List<ReplicaStream> streams;

  Streams(ClusterConfig cluster) {
    streams = cluster.members().stream()
        .map(member -> new ReplicaStream(
            member.id(), member.usigStart(), cluster.checkpointInterval().window()))
        .toList();
  }

  ReplicaStream of(ReplicaId replica) {
    return streams.get(replica.index());
  }

  List<ReplicaStream> all() {
    return streams;
  }

  /**
   * Returns the counter value that a function reads from each stream, in the order of the replica
   * ids.
   */
  List<Long> counters(ToLongFunction<ReplicaStream> counter) {
    return streams.stream().map(counter::applyAsLong).toList();
  }

  /**
   * Returns whether its sender's stream holds exactly this bundle, whose USIG certificate then need
   * not be verified again.
   */
  boolean contains(CertifiedBundle certified) {
    Bundle bundle = certified.bundle();
    return bundle.sender().index() < streams.size()
        && certified.equals(of(bundle.sender()).find(bundle.counter()));
  }
}
