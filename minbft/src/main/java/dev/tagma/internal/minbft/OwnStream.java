package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Appends bundles to this replica's own stream. Each bundle is logged with its counter value, then
 * certified ({@code createUI} in section 2 of the MinBFT paper), and then sent. In that order, a
 * crash leaves no gap in the stream.
 *
 * <p>Only one bundle is being certified at a time. Votes that become due meanwhile share the next
 * bundle, so a slow disk or USIG makes bundles larger, and costs no throughput. It also means that
 * each USIG certificate is on disk before the next is requested, which matters because a USIG can
 * repeat only its latest certificate.
 */
final class OwnStream {
  /**
   * The size of the stream, 2.5 MiB, from which this replica adds no more slots. The last 1 MiB of
   * the stream's limit is left for a window of votes and thousands of view changes.
   */
  private static final int MAX_BYTES_FOR_NEW_SLOTS = ReplicaStream.MAX_BYTES - (1 << 20);

  /** How many COMMITs {@link #send} holds back at most. Fewer wait until the next tick of 50 ms. */
  static final int MAX_HELD_COMMITS = 16;

  private record HeldBundle(ReplicaId to, CertifiedBundle certified) {}

  private final Host host;
  private final TrustedCounter usig;
  private final ReplicaStream stream;
  private final EpochCarryOver carryOver;

  /** The COMMITs that {@link #send} has held back from the other backup, in order. */
  private final List<HeldBundle> held = new ArrayList<>();

  /** The bundle that is logged and waits for its USIG certificate, or null if the USIG is idle. */
  private @Nullable Bundle uncertified;
  /** The bundle to be certified after {@link #uncertified}, or null. */
  private @Nullable Bundle queued;

  /** The counter value of the last bundle that was logged, not counting a queued bundle. */
  private long highestLogged;

  /**
   * The stream's last message other than a NEW-KEY. It may be null after a restart, if a proven
   * truncation point had passed that message.
   */
  private @Nullable StreamMessage lastMessage;

  private long lastMessageCounter;
  /** This replica's highest vote by view and then by slot, including any in the queued bundle. */
  private @Nullable Vote lastVote;

  OwnStream(Host host, TrustedCounter usig, ReplicaStream stream) {
    this.host = host;
    this.usig = usig;
    this.stream = stream;
    carryOver = new EpochCarryOver(host.cluster());
  }

  EpochCarryOver carryOver() {
    return carryOver;
  }

  /** Returns the highest counter value for which this replica has received a USIG certificate. */
  long highestCertified() {
    return uncertified == null ? highestLogged : highestLogged - 1;
  }

  /**
   * Restores one of this replica's bundles from the log.
   *
   * @param certified whether the log record includes the bundle's USIG certificate
   */
  void replay(Bundle bundle, boolean certified) {
    if (bundle.counter() >= highestLogged) {
      uncertified = certified ? null : bundle;
    }
    trackBundle(bundle);
  }

  void replayQueued(Bundle bundle) {
    queued = bundle;
  }

  /**
   * Opens the USIG after the log has been replayed, and resumes certifying any bundle that a crash
   * interrupted. It stops the replica if the log lacks a bundle that peers need.
   *
   * @param afterCertified is told of each bundle that is certified from now on
   */
  TrustedCounter.UiVerifier start(Consumer<CertifiedBundle> afterCertified) {
    // The log may have dropped every bundle, but a proven truncation point shows that all up to it
    // were certified. The comparison is strict on purpose: if the bundle at the truncation point
    // lacks its USIG certificate, it is certified again, since the next epoch may need its
    // placeholder.
    if (stream.provenTruncationPoint() > highestLogged) {
      highestLogged = stream.provenTruncationPoint();
      uncertified = null;
    }
    for (long counter = stream.provenTruncationPoint() + 1;
        counter <= highestCertified();
        counter++) {
      requireInStream(counter);
    }
    TrustedCounter.Opened opened =
        usig.open(highestCertified(), ui -> afterCertified.accept(onCertified(ui)));
    CounterPositionCheck.require(opened, highestCertified(), highestLogged, host);
    if (uncertified != null) {
      usig.certify(highestLogged, uncertified.digest(host.cluster()));
    }
    if (queued != null && queued.counter() <= highestLogged) {
      queued = null;
    }
    if (queued != null) {
      trackVote(queued);
    }
    appendQueued();
    return opened;
  }

  boolean hasQueued() {
    return queued != null;
  }

  /** Returns whether no bundle is waiting for its USIG certificate. */
  boolean isIdle() {
    return uncertified == null;
  }

  /**
   * Returns whether the USIG is idle and is not throttled, as a TPM can be. Votes wait while it is
   * not ready, so that more of them share the next bundle.
   */
  boolean isReady() {
    return isIdle() && usig.isReady();
  }

  /** Sends the bundles that were held back, and reports the stream's size for the metrics. */
  void onTick() {
    sendHeld();
    usig.reportStreamBytes(stream.bytes());
  }

  Optional<StreamMessage> lastMessage() {
    return Optional.ofNullable(lastMessage);
  }

  /** Returns the counter value of the bundle that holds {@link #lastMessage()}. */
  long lastMessageCounter() {
    return lastMessageCounter;
  }

  Optional<Vote> lastVote() {
    return Optional.ofNullable(lastVote);
  }

  /**
   * Returns whether a vote for a slot keeps this stream bounded. The stream must not be full, and
   * must pass {@link ReplicaStream#allowsVoteFor}, as must the bundle that is being certified.
   */
  boolean allowsVoteFor(long slot) {
    return stream.bytes() < MAX_BYTES_FOR_NEW_SLOTS
        && stream.allowsVoteFor(slot)
        && (uncertified == null
            || uncertified.highestVotedSlot()
                > slot - host.cluster().checkpointInterval().window());
  }

  /**
   * Stops the replica if peers know a counter value of its stream that is beyond its own log. The
   * log must then have lost records, which may have held votes.
   */
  void requireLogged(long counter) {
    host.log()
        .requireLogged(
            counter <= highestLogged,
            () -> "other replicas hold this replica's message " + counter + ", but its log ends at "
                + highestLogged);
  }

  /** Stops the replica if the log has not restored a bundle that peers may still need. */
  private void requireInStream(long counter) {
    host.log()
        .requireLogged(
            stream.find(counter) != null,
            () -> "the other replicas wait for this replica's message " + counter
                + ", which its log does not hold");
  }

  /**
   * Logs the messages as the stream's next bundle, and asks the USIG to certify it. If the USIG is
   * busy, the bundle is queued, and gets the very next counter value. The caller must not queue a
   * second bundle, which would replace the first.
   */
  void append(List<StreamMessage> messages) {
    Bundle bundle = new Bundle(host.self(), highestLogged + 1, messages);
    if (uncertified != null) {
      queued = bundle;
      trackVote(bundle);
      host.log().write(new LogRecord.QueuedBundle(bundle));
      return;
    }
    uncertified = bundle;
    trackBundle(bundle);
    host.log().write(new LogRecord.UncertifiedBundle(bundle));
    usig.certify(highestLogged, bundle.digest(host.cluster()));
  }

  /**
   * Completes the waiting bundle with its USIG certificate, sends it, and starts on the queued
   * bundle, if any. Returns the completed bundle.
   */
  private CertifiedBundle onCertified(UsigCertificate ui) {
    CertifiedBundle certified = new CertifiedBundle(requireNonNull(uncertified), ui);
    uncertified = null;
    // Sending need not wait for this record. If the replica stops before it is written, the USIG
    // returns the same certificate again.
    host.log().writeLazily(new LogRecord.RetainedMessage(certified));
    carryOver.add(certified);
    stream.buffer(certified);
    send(certified);
    appendQueued();
    return certified;
  }

  /**
   * Sends a bundle to all peers. With f = 1, a MinBFT backup commits a slot on the primary's vote
   * and its own. It needs the other backup's COMMITs only to check that backup's stream, or when it
   * cannot vote itself. So the backups hold back their COMMITs to each other, and send several at
   * once, which takes much less CPU. In MinZyzzyva a COMMIT also asks the other backup for its own,
   * so it cannot wait.
   */
  private void send(CertifiedBundle certified) {
    ClusterConfig cluster = host.cluster();
    ReplicaId primary = cluster.primary(certified.bundle().view());
    if (cluster.f() != 1
        || cluster.protocol().speculates()
        || primary.equals(host.self())
        || !(certified.bundle().last() instanceof StreamMessage.Commit)) {
      sendHeld();
      host.network().broadcast(certified);
      return;
    }
    for (ReplicaId peer : cluster.replicas()) {
      if (peer.equals(primary)) {
        host.network().send(peer, certified);
      } else if (!peer.equals(host.self())) {
        held.add(new HeldBundle(peer, certified));
      }
    }
    if (held.size() >= MAX_HELD_COMMITS) {
      sendHeld();
    }
  }

  private void sendHeld() {
    held.forEach(each -> host.network().send(each.to(), each.certified()));
    held.clear();
  }

  /** Logs the uncertified and the queued bundle again, so that older log records can be dropped. */
  void logUncertified() {
    if (uncertified != null) {
      host.log().write(new LogRecord.UncertifiedBundle(uncertified));
    }
    if (queued != null) {
      host.log().write(new LogRecord.QueuedBundle(queued));
    }
  }

  private void appendQueued() {
    if (queued != null && uncertified == null) {
      List<StreamMessage> messages = queued.messages();
      queued = null;
      append(messages);
    }
  }

  /**
   * Updates the highest counter value, the last message and the last vote from a bundle. It
   * compares counter values and vote ranks, and does not rely on the order of calls, because a
   * bundle that was logged again can be replayed after later ones.
   */
  private void trackBundle(Bundle bundle) {
    if (bundle.counter() >= highestLogged) {
      highestLogged = bundle.counter();
    }
    if (bundle.counter() >= lastMessageCounter && !bundle.isNewKey()) {
      lastMessageCounter = bundle.counter();
      lastMessage = bundle.last();
    }
    trackVote(bundle);
  }

  private void trackVote(Bundle bundle) {
    if (bundle.last() instanceof Vote vote
        && (lastVote == null || Vote.RANK.compare(vote, lastVote) > 0)) {
      lastVote = vote;
    }
  }
}
