package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.usig.Ui;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Adds to this replica's stream, by the rule that leaves no gap after a crash: log the bundle and
 * its counter value, then have it certified, then send it.
 *
 * <p>One bundle is on its way at a time. Votes that come meanwhile share the next, so a slow disk
 * or USIG makes bundles larger, and costs no throughput. It also means that a UI is on disk before
 * the next is asked for, after which the USIG could not repeat it.
 */
final class OwnStream {
  /**
   * No slot is added beyond this, which leaves room for a window of votes and thousands of view
   * changes.
   */
  private static final int FULL_BYTES = ReplicaStream.MAX_BYTES - (1 << 20);

  private final Host host;
  private final ReplicaStream stream;
  private final Bequest bequest;

  private @Nullable Bundle uncertified;
  private @Nullable Bundle queued;

  /** The counter value of the last bundle that was logged. */
  private long sealed;

  /** The last header that says something, unless a proven mark had passed it at the last start. */
  private @Nullable Header last;

  private long lastAt;
  private @Nullable Vote lastVote;

  OwnStream(Host host, ReplicaStream stream) {
    this.host = host;
    this.stream = stream;
    bequest = new Bequest(host.cluster());
  }

  Bequest bequest() {
    return bequest;
  }

  /** Returns the last value whose UI it has. */
  long certified() {
    return uncertified == null ? sealed : sealed - 1;
  }

  /** Takes one of its bundles from the log. */
  void recover(Bundle bundle, boolean certified) {
    if (bundle.counter() >= sealed) {
      uncertified = certified ? null : bundle;
    }
    note(bundle);
  }

  void recoverQueued(Bundle bundle) {
    queued = bundle;
  }

  /** Opens the USIG, and finishes a bundle that a crash interrupted. */
  Host.UiVerifier start() {
    // The log may have dropped every bundle. A proven mark shows that those were certified. A last
    // one that lacks its UI gets it again even so, since the next epoch may need it.
    if (stream.provenMark() > sealed) {
      sealed = stream.provenMark();
      uncertified = null;
    }
    for (long counter = stream.provenMark() + 1; counter <= certified(); counter++) {
      if (stream.find(counter) == null) {
        host.logIsBehind("the other replicas wait for this replica's message " + counter
            + ", which its log does not hold");
      }
    }
    Host.UiVerifier verifier = host.openUsig(certified(), sealed);
    if (uncertified != null) {
      host.certify(sealed, uncertified.digest(host.cluster()));
    }
    if (queued != null && queued.counter() <= sealed) {
      queued = null;
    }
    if (queued != null) {
      noteVote(queued);
    }
    sealQueued();
    return verifier;
  }

  boolean hasQueued() {
    return queued != null;
  }

  boolean isFree() {
    return uncertified == null;
  }

  Optional<Header> last() {
    return Optional.ofNullable(last);
  }

  /** Returns the counter value of that header. */
  long lastAt() {
    return lastAt;
  }

  Optional<Vote> lastVote() {
    return Optional.ofNullable(lastVote);
  }

  /**
   * Applies {@link ReplicaStream#allowsVoteFor} to the whole stream, the bundle on its way
   * included.
   */
  boolean allowsVoteFor(long slot) {
    return stream.bytes() < FULL_BYTES
        && stream.allowsVoteFor(slot)
        && (uncertified == null
            || uncertified.reach() > slot - host.cluster().cadence().window());
  }

  /** Stops the replica if others hold a part of its stream that its own log has never seen. */
  void checkKnown(long counter) {
    if (counter > sealed) {
      host.logIsBehind("other replicas hold this replica's message " + counter
          + ", but its log ends at " + sealed);
    }
  }

  /**
   * Adds a bundle. One may wait behind that which is on its way, and then nothing comes between the
   * two.
   */
  void seal(List<Header> headers) {
    Bundle bundle = new Bundle(host.self(), sealed + 1, headers);
    if (uncertified != null) {
      queued = bundle;
      noteVote(bundle);
      host.log(new Entry.Queued(bundle));
      return;
    }
    uncertified = bundle;
    note(bundle);
    host.log(new Entry.Sealed(bundle));
    host.certify(sealed, bundle.digest(host.cluster()));
  }

  void onCertified(Ui ui) {
    Certified certified = new Certified(requireNonNull(uncertified), ui);
    uncertified = null;
    // Nothing waits for this record: if it is lost, the USIG gives the same UI again.
    host.logLazily(new Entry.Kept(certified));
    bequest.add(certified);
    stream.restore(certified);
    host.broadcast(certified);
    sealQueued();
  }

  void logUncertified() {
    if (uncertified != null) {
      host.log(new Entry.Sealed(uncertified));
    }
    if (queued != null) {
      host.log(new Entry.Queued(queued));
    }
  }

  private void sealQueued() {
    if (queued != null && uncertified == null) {
      List<Header> headers = queued.headers();
      queued = null;
      seal(headers);
    }
  }

  /**
   * What is logged again can come after later records, so the order is the counter's and the votes'
   * own.
   */
  private void note(Bundle bundle) {
    if (bundle.counter() >= sealed) {
      sealed = bundle.counter();
    }
    if (bundle.counter() >= lastAt && !bundle.isNewKey()) {
      lastAt = bundle.counter();
      last = bundle.last();
    }
    noteVote(bundle);
  }

  private void noteVote(Bundle bundle) {
    if (bundle.last() instanceof Vote vote
        && (lastVote == null || Vote.RANK.compare(vote, lastVote) > 0)) {
      lastVote = vote;
    }
  }
}
