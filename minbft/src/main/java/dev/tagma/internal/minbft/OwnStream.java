package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.usig.Ui;
import java.util.List;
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
  private final Host host;
  private final VoteStream stream;
  private @Nullable Logged<Bundle> uncertified;

  /** The counter value of the last bundle that was logged. */
  private long sealed;

  /** The highest slot voted for since the proven mark. */
  private long voted;

  OwnStream(Host host, VoteStream stream) {
    this.host = host;
    this.stream = stream;
  }

  /** Takes one of its bundles from the log, in their order. */
  void recover(Logged<Bundle> bundle, boolean certified) {
    uncertified = certified ? null : bundle;
    sealed = bundle.value().counter();
    voted = Math.max(voted, bundle.value().reach());
  }

  /** Opens the USIG, and finishes a bundle that a crash interrupted. */
  Host.UiVerifier start() {
    // The log may have dropped every bundle. A proven mark shows that those were certified.
    if (stream.provenMark() >= sealed) {
      sealed = stream.provenMark();
      uncertified = null;
    }
    Host.UiVerifier verifier = host.openUsig(uncertified == null ? sealed : sealed - 1, sealed);
    if (uncertified != null) {
      host.certify(sealed, uncertified.value().digest(host.cluster()));
    }
    return verifier;
  }

  boolean isFree() {
    return uncertified == null;
  }

  long voted() {
    return voted;
  }

  /**
   * Applies {@link VoteStream#allowsVoteFor} to the whole stream, the bundle on its way included.
   */
  boolean allowsVoteFor(long slot) {
    return stream.allowsVoteFor(slot)
        && (uncertified == null
            || uncertified.value().reach() > slot - host.cluster().cadence().window());
  }

  /** Stops the replica if others hold a part of its stream that its own log has never seen. */
  void checkKnown(long counter) {
    if (counter > sealed) {
      host.logIsBehind("other replicas hold this replica's message " + counter
          + ", but its log ends at " + sealed);
    }
  }

  void seal(List<Vote> votes) {
    Bundle bundle = new Bundle(host.self(), ++sealed, votes);
    uncertified = new Logged<>(bundle, host.log(new Entry.Sealed(bundle)));
    voted = bundle.reach();
    host.certify(sealed, bundle.digest(host.cluster()));
  }

  void onCertified(Ui ui) {
    Message.Certified certified =
        new Message.Certified(requireNonNull(uncertified).value(), ui);
    uncertified = null;
    // Nothing waits for this record: if it is lost, the USIG gives the same UI again.
    stream.offer(new Logged<>(certified, host.logLazily(new Entry.Kept(certified))));
    host.broadcast(certified);
  }

  long oldestNeededRecord() {
    return Math.min(
        stream.oldestNeededRecord(), uncertified == null ? Logged.NOWHERE : uncertified.address());
  }
}
