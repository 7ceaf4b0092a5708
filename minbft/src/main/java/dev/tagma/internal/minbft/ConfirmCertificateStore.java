package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import java.util.Collection;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The confirm certificates that a replica keeps, each of which proves a view's base with the
 * signatures of f+1 replicas. The replica needs the latest one, to install that view and to resend
 * to peers, and the one for the view of its last vote, which its view-change evidence must include.
 */
final class ConfirmCertificateStore {
  private final NavigableMap<Long, ConfirmCertificate> byView = new TreeMap<>();

  ConfirmCertificateStore(ClusterConfig cluster) {
    add(ConfirmCertificate.ofFirstView(cluster));
  }

  void add(ConfirmCertificate confirmCertificate) {
    byView.put(confirmCertificate.view(), confirmCertificate);
  }

  Optional<ConfirmCertificate> forView(long view) {
    return Optional.ofNullable(byView.get(view));
  }

  ConfirmCertificate latest() {
    return requireNonNull(byView.lastEntry()).getValue();
  }

  /**
   * Drops every certificate but the latest and the one for the last vote's view, trims their bases
   * to the slots above the stable checkpoint, and returns the certificates that remain.
   */
  Collection<ConfirmCertificate> prune(Optional<Vote> lastVote, long stableSlot) {
    long latest = byView.lastKey();
    byView
        .keySet()
        .removeIf(view ->
            view != latest && lastVote.filter(vote -> vote.view() == view).isEmpty());
    byView.replaceAll((view, confirmCertificate) -> confirmCertificate.above(stableSlot));
    return byView.values();
  }
}
