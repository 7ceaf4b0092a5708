package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One replica's stream, as this replica has received it. Bundles are delivered in the order of
 * their counter values and without gaps, so every replica sees the same messages in the same order.
 * This is the FIFO order in section 4 of the MinBFT paper (Veronese et al., 2013). The only way
 * past a gap is to resume at a proven truncation point.
 *
 * <p>Whether delivery pauses at a bundle depends only on the view, the window and the proven
 * truncation point, all of which spread to every correct replica. So whatever one correct replica
 * has delivered, the others can eventually deliver too.
 */
final class ReplicaStream {
  /**
   * The most that is stored of a stream past its proven truncation point: 3.5 MiB. View-change
   * evidence includes two streams, and must fit in one message.
   */
  static final int MAX_BYTES = 3_584 << 10;

  /**
   * How far beyond {@link #checkedUpTo} a bundle's counter value may be for it to be buffered.
   * Buffering bundles that arrive out of order saves resending them.
   */
  private static final int MAX_BUNDLES_AHEAD = 64;

  /** A delivered bundle, with its encoded size and the highest slot that it votes for. */
  private record DeliveredBundle(CertifiedBundle certified, int bytes, long highestVotedSlot) {}

  private final ReplicaId owner;
  private final int window;
  /** The bundles that have arrived but are not yet delivered, by counter value. */
  private final NavigableMap<Long, CertifiedBundle> buffered = new TreeMap<>();

  /**
   * The delivered bundles above the proven truncation point, by counter value. They run without a
   * gap up to {@link #checkedUpTo}.
   */
  private final NavigableMap<Long, DeliveredBundle> delivered = new TreeMap<>();

  private int deliveredBytes;
  private long checkedUpTo;
  private long provenTruncationPoint;
  /**
   * The checkpoint certificate that proves {@link #provenTruncationPoint}, or null while that is
   * still the epoch's start value.
   */
  private @Nullable CheckpointCertificate truncationCertificate;

  private long highestSkippedSlot;

  /**
   * The highest truncation point whose checkpoint certificate {@link #drainUnlogged} has returned
   * for logging.
   */
  private long loggedTruncationPoint;

  /** The counter value up to which {@link #drainUnlogged} has returned the bundles for logging. */
  private long loggedUpTo;

  /**
   * Creates a stream that begins after the epoch's start value, which serves as its first proven
   * truncation point.
   */
  ReplicaStream(ReplicaId owner, long startValue, int window) {
    checkedUpTo = startValue;
    provenTruncationPoint = startValue;
    this.owner = owner;
    this.window = window;
  }

  ReplicaId owner() {
    return owner;
  }

  /**
   * Returns the counter value up to which every bundle has been delivered or skipped. It is this
   * stream's entry in the paper's vector V<sub>acc</sub>.
   */
  long checkedUpTo() {
    return checkedUpTo;
  }

  long provenTruncationPoint() {
    return provenTruncationPoint;
  }

  Optional<CheckpointCertificate> truncationCertificate() {
    return Optional.ofNullable(truncationCertificate);
  }

  /** Returns the encoded size of the delivered bundles above the proven truncation point. */
  int bytes() {
    return deliveredBytes;
  }

  /**
   * Returns the highest slot that a skipped bundle may have voted for, or 0 if no bundle was
   * skipped.
   */
  long highestSkippedSlot() {
    return highestSkippedSlot;
  }

  /** Returns the delivered or buffered bundle with a counter value, or null if there is none. */
  @Nullable
  CertifiedBundle find(long counter) {
    DeliveredBundle stored = delivered.get(counter);
    return stored == null ? buffered.get(counter) : stored.certified();
  }

  /**
   * Buffers a bundle from a peer until it can be delivered. The next bundle in order is always
   * buffered. A later one is dropped if it is more than {@link #MAX_BUNDLES_AHEAD} ahead, or if the
   * buffer already holds a window of messages.
   */
  void offer(CertifiedBundle certified) {
    long ahead = certified.bundle().counter() - checkedUpTo;
    if (ahead == 1
        || (ahead <= MAX_BUNDLES_AHEAD
            && buffered.values().stream()
                    .mapToInt(each -> each.bundle().messages().size())
                    .sum()
                < window)) {
      buffer(certified);
    }
  }

  /**
   * Buffers a bundle until it can be delivered, however far ahead it is. Bundles from peers must go
   * through {@link #offer}, which limits the buffer.
   */
  void buffer(CertifiedBundle certified) {
    if (certified.bundle().counter() > checkedUpTo) {
      buffered.putIfAbsent(certified.bundle().counter(), certified);
    }
  }

  /**
   * Delivers the next bundle. Returns null if that bundle is missing, or if the stream must pause
   * because the bundle has a message of a later view, votes above the window, or would take the
   * stream past {@link #MAX_BYTES}.
   *
   * <p>Pausing at a later view is what makes votes void: a vote that follows a VIEW-CHANGE is
   * delivered only after this replica has left the vote's view too.
   */
  @Nullable
  Bundle deliverNext(long view, long windowEnd) {
    CertifiedBundle next = buffered.get(checkedUpTo + 1);
    if (next == null
        || next.bundle().view() > view
        || next.bundle().highestVotedSlot() > windowEnd) {
      return null;
    }
    if (checkedUpTo >= provenTruncationPoint) {
      DeliveredBundle stored =
          new DeliveredBundle(next, next.encode().length, next.bundle().highestVotedSlot());
      if (deliveredBytes + stored.bytes() > MAX_BYTES) {
        return null;
      }
      delivered.put(checkedUpTo + 1, stored);
      deliveredBytes += stored.bytes();
    }
    buffered.remove(++checkedUpTo);
    return next.bundle();
  }

  /**
   * Drops the delivered bundles up to a truncation point that a checkpoint certificate proves, if
   * that point is higher than the current one.
   */
  void truncate(long truncationPoint, CheckpointCertificate certificate) {
    if (truncationPoint > provenTruncationPoint) {
      provenTruncationPoint = truncationPoint;
      truncationCertificate = certificate;
      Map<Long, DeliveredBundle> dropped = delivered.headMap(truncationPoint, true);
      dropped.values().forEach(stored -> deliveredBytes -= stored.bytes());
      dropped.clear();
    }
  }

  /**
   * Skips to the proven truncation point, if delivery has not reached it. This lets a lagging
   * replica go on after its peers have dropped the bundles that it missed.
   */
  void resumeAtTruncationPoint() {
    if (truncationCertificate != null && checkedUpTo < provenTruncationPoint) {
      checkedUpTo = provenTruncationPoint;
      highestSkippedSlot =
          Math.max(highestSkippedSlot, truncationCertificate.checkpointId().slot());
      buffered.headMap(checkedUpTo, true).clear();
    }
  }

  /**
   * Returns the truncation point that this replica can sign in a CHECKPOINT for a slot: the counter
   * value that ends the longest checked prefix with no vote above that slot. The slot must not be
   * below the slot of the stream's truncation certificate.
   */
  long truncationPointFor(long slot) {
    return provenTruncationPoint
        + delivered.values().stream()
            .takeWhile(stored -> stored.highestVotedSlot() <= slot)
            .count();
  }

  /**
   * Returns whether a vote for a slot keeps this stream bounded. Old bundles are dropped only when
   * a truncation point is proven, so voting must not run more than a window ahead of the oldest
   * votes that are still stored.
   *
   * <p>The first bundle of votes past the proven truncation point, if there is one, must have
   * {@code highestVotedSlot > slot - window}. For example, if that bundle votes up to slot 10 and
   * the window is 16, votes up to slot 25 are allowed.
   */
  boolean allowsVoteFor(long slot) {
    for (DeliveredBundle stored : delivered.values()) {
      if (stored.highestVotedSlot() > 0) {
        return stored.highestVotedSlot() > slot - window;
      }
    }
    return true;
  }

  /** Returns the delivered bundles whose counter values are above the given value, in order. */
  List<CertifiedBundle> deliveredAfter(long counter) {
    return delivered.tailMap(counter, false).values().stream()
        .map(DeliveredBundle::certified)
        .toList();
  }

  /**
   * Returns the delivered bundles from the proven truncation point on, up to but not including the
   * first that fails the predicate.
   */
  ViewChangeEvidence.StreamExcerpt excerpt(Predicate<Bundle> include) {
    return new ViewChangeEvidence.StreamExcerpt(
        truncationCertificate(),
        deliveredAfter(0).stream()
            .takeWhile(each -> include.test(each.bundle()))
            .toList());
  }

  /**
   * Returns the truncation certificate and the delivered bundles that this method has not returned
   * before. Once the caller has logged them, an {@link #excerpt} can be rebuilt after a crash.
   */
  List<Message> drainUnlogged() {
    List<Message> unlogged = new ArrayList<>();
    if (truncationCertificate != null && loggedTruncationPoint < provenTruncationPoint) {
      unlogged.add(truncationCertificate);
    }
    unlogged.addAll(deliveredAfter(loggedUpTo));
    loggedTruncationPoint = provenTruncationPoint;
    loggedUpTo = checkedUpTo;
    return unlogged;
  }

  /**
   * Makes the next {@link #drainUnlogged} return everything again, because older log records are
   * about to be dropped.
   */
  void resetLogged() {
    loggedTruncationPoint = 0;
    loggedUpTo = 0;
  }
}
