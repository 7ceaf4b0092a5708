package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Confirmed;
import java.util.Collection;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The confirm certificates that a replica needs: the latest, and that of the view of its last vote,
 * which its VIEW-CHANGE shows.
 */
final class Certificates {
  private final NavigableMap<Long, Confirmed> byView = new TreeMap<>();

  Certificates(Cluster cluster) {
    add(Confirmed.ofFirstView(cluster));
  }

  void add(Confirmed confirmed) {
    byView.put(confirmed.view(), confirmed);
  }

  Optional<Confirmed> of(long view) {
    return Optional.ofNullable(byView.get(view));
  }

  Confirmed latest() {
    return requireNonNull(byView.lastEntry()).getValue();
  }

  /** Drops all that is no longer needed, and returns the rest. */
  Collection<Confirmed> prune(Optional<Vote> lastVote, long stable) {
    long latest = byView.lastKey();
    byView
        .keySet()
        .removeIf(view ->
            view != latest && lastVote.filter(vote -> vote.view() == view).isEmpty());
    byView.replaceAll((view, confirmed) -> confirmed.above(stable));
    return byView.values();
  }
}
