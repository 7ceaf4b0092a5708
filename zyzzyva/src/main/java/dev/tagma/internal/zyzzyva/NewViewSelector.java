package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.zyzzyva.Message.ViewChangeBody;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * Chooses a new view's base, as a pure function of n-f VIEW-CHANGEs. See section 4.3.3 of the
 * Zyzzyva dissertation (Kotla, 2008), and step VC4 of its appendix G.1.1.
 *
 * <p>Only the VIEW-CHANGEs whose certificates have the highest view are used. Let C be the longest
 * history that one of their certificates covers, and M the longest history that enough of them
 * report (f+1 in Zyzzyva, 2f+1 in Zyzzyva5). The base is M if M extends C, and otherwise C.
 *
 * <p>This keeps every completed request. If the request completed before that highest view, then
 * that view's base kept it, and every certificate of a view extends the view's base. If it
 * completed in that view on the slow path, a correct sender reports a certificate that covers it,
 * so it is in C. If it completed there on the fast path, enough correct senders report it in their
 * histories, so it is in M.
 *
 * <p>In section 4.3.3 of the dissertation, the base extends the longest commit certificate of any
 * view, so an old certificate can override a request that completed in a later view. Here the
 * CONFIRMs of a base count as a certificate of its view, and certificates of earlier views are
 * ignored however long they are.
 */
final class NewViewSelector {
  private NewViewSelector() {}

  /**
   * Returns the part of the base above the highest stable checkpoint in the VIEW-CHANGEs. That
   * checkpoint does not affect the choice, since every later base passes through it. It only
   * shortens the histories.
   */
  static HistorySegment selectBase(ClusterConfig cluster, List<ViewChangeBody> viewChanges) {
    HistorySegment fromHighestCheckpoint = Collections.max(
            viewChanges, Comparator.comparingLong(body -> body.history().start()))
        .history();
    long start = fromHighestCheckpoint.start();
    HistorySegment emptyBase =
        new HistorySegment(start, fromHighestCheckpoint.hashAt(start), List.of());
    long view =
        viewChanges.stream().mapToLong(body -> body.certificate().view()).max().orElseThrow();
    List<ViewChangeBody> ofHighestView = viewChanges.stream()
        .filter(body -> body.certificate().view() == view)
        .filter(body -> body.history().passesThrough(start, emptyBase.hashAt(start)))
        .toList();
    HistorySegment withCertificate = longest(
        emptyBase,
        ofHighestView.stream()
            .map(body -> body.history().above(start).upTo(body.certificate().slot())));
    // How many of the n-f senders are sure to report a request that completed on the fast path: the
    // fast quorum, less f replicas that are not among the senders, less f that are Byzantine. That
    // is f+1 in Zyzzyva and 2f+1 in Zyzzyva5. It is more than half of n-f, so two conflicting
    // histories cannot both have this support.
    int support = cluster.protocol().fastQuorum(cluster.f()) - 2 * cluster.f();
    List<HistorySegment> histories =
        ofHighestView.stream().map(body -> body.history().above(start)).toList();
    HistorySegment supported = longest(
        emptyBase, histories.stream().map(history -> supportedPrefix(history, histories, support)));
    return supported.passesThrough(
            withCertificate.end(), withCertificate.hashAt(withCertificate.end()))
        ? supported
        : withCertificate;
  }

  /**
   * Returns the longest prefix of a history that at least {@code support} of the reported histories
   * share.
   */
  private static HistorySegment supportedPrefix(
      HistorySegment history, List<HistorySegment> histories, int support) {
    long end = history.start();
    while (end < history.end()
        && countPassingThrough(histories, end + 1, history.hashAt(end + 1)) >= support) {
      end++;
    }
    return history.upTo(end);
  }

  private static long countPassingThrough(
      List<HistorySegment> histories, long slot, Digest historyHash) {
    return histories.stream()
        .filter(history -> history.passesThrough(slot, historyHash))
        .count();
  }

  private static HistorySegment longest(HistorySegment orElse, Stream<HistorySegment> segments) {
    return segments.max(Comparator.comparingLong(HistorySegment::end)).orElse(orElse);
  }
}
