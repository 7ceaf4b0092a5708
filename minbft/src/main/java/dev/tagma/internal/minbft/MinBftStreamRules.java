package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.StreamMessage.NewKey;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.StreamRules;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the streams free of gaps through a key renewal or another change of epoch. Each replica
 * gives the start value of its own stream, and a key renewal is itself a bundle of the stream.
 */
final class MinBftStreamRules implements StreamRules {
  /**
   * A peer is listed as missing once this replica has cast this many approving renewal votes
   * without receiving a renewal vote from that peer. That takes at least 20 × 10 ticks of 50 ms, or
   * 10 s.
   */
  private static final int MAX_UNANSWERED_VOTES = 20;

  /** This replica's key renewal, with the arguments of {@link #certifyInStream}. */
  private record OwnRenewal(
      NewKey message, LongSupplier knownSlot, Consumer<UsigCertificate> onCertified) {}

  private final Host host;
  private final Streams streams;
  private final OwnStream ownStream;

  /** Null unless this replica is renewing its keys. */
  private @Nullable OwnRenewal ownRenewal;

  /** A NEW-KEY that waits to be added to this replica's stream until the USIG is idle, or null. */
  private @Nullable NewKey pendingNewKey;

  private long recertifyAfterSlot = Long.MAX_VALUE;

  MinBftStreamRules(Host host, PersistentState state) {
    this.host = host;
    streams = state.streams();
    ownStream = state.ownStream();
  }

  @Override
  public List<Long> prepareStartValues(long lastSlot) {
    retainBundlesUntil(lastSlot);
    return streams.counters(stream -> stream.owner().equals(host.self())
        ? ownStream.highestCertified()
        : Math.max(stream.checkedUpTo(), stream.provenTruncationPoint()));
  }

  @Override
  public boolean certifyInStream(
      Digest renewal, LongSupplier knownSlot, Consumer<UsigCertificate> onCertified) {
    pendingNewKey = new NewKey(host.cluster().epoch(), renewal);
    ownRenewal = new OwnRenewal(pendingNewKey, knownSlot, onCertified);
    return true;
  }

  @Override
  public VoterTracker newVoterTracker() {
    return new UnansweredVotes();
  }

  /** Adds a waiting NEW-KEY to this replica's stream, if the USIG is idle. */
  void advance() {
    if (pendingNewKey != null && ownStream.isIdle()) {
      ownStream.append(List.of(pendingNewKey));
      pendingNewKey = null;
    }
  }

  /**
   * Watches this replica's stream for the bundle that holds its key renewal. The next epoch would
   * start the stream at that counter value. So before the bundle's USIG certificate is handed to
   * the recovery, the replica logs that it will keep the bundles which follow.
   *
   * <p>The replica keeps those bundles for a limited time. If a renewal vote counts for S slots and
   * the key renewal was certified at slot k, it keeps them until slot k + 1.5 × S. A vote that is
   * cast after slot k + 0.5 × S could still count when the bundles are gone. So the first bundle
   * after that slot causes the key renewal to be certified again.
   */
  void onCertified(CertifiedBundle certified) {
    OwnRenewal renewal = ownRenewal;
    if (renewal == null) {
      return;
    }
    long knownSlot = renewal.knownSlot().getAsLong();
    if (certified.bundle().last().equals(renewal.message())) {
      long voteLifetime = RenewalVote.lifetimeSlots(host.cluster());
      recertifyAfterSlot = knownSlot + voteLifetime / 2;
      retainBundlesUntil(recertifyAfterSlot + voteLifetime);
      renewal.onCertified().accept(certified.ui());
    } else if (knownSlot > recertifyAfterSlot) {
      recertifyAfterSlot = Long.MAX_VALUE;
      pendingNewKey = renewal.message();
    }
  }

  /**
   * Logs that this replica keeps the bundles that it certifies from now on, until a checkpoint
   * above {@code lastSlot} is stable.
   */
  private void retainBundlesUntil(long lastSlot) {
    LogRecord.BundleRetention retention =
        new LogRecord.BundleRetention(ownStream.highestCertified(), lastSlot);
    host.log().write(ownStream.carryOver().addRetention(retention));
  }

  /**
   * Finds the peers that cast no renewal vote, and so give no start value. A key renewal takes
   * effect only when every replica but the recovering one has voted, or is listed as missing in f+1
   * votes.
   */
  private final class UnansweredVotes implements VoterTracker {
    /**
     * For each peer, how many approving votes this replica has cast since that peer's last vote.
     */
    private final Map<ReplicaId, Integer> counts = new HashMap<>();

    @Override
    public boolean onPeerVote(ReplicaId peer, RenewalVote vote, long knownSlot) {
      // A vote that is about to expire may not count when the renewal takes effect, so it is no
      // answer.
      if (vote.lastSlot() >= knownSlot + RenewalVote.lifetimeSlots(host.cluster()) / 2) {
        counts.remove(peer);
      }
      // The recovering replica may have sent its key renewal to only some replicas, but the next
      // epoch needs the start values of all. So every approving vote is answered.
      return vote.approved().isPresent();
    }

    @Override
    public List<ReplicaId> onOwnVote(boolean approves, long idleTicks) {
      // After a long break in the voting, the old counts say nothing about which peers are missing
      // now.
      if (idleTicks > MAX_UNANSWERED_VOTES * TICKS_PER_RENEWAL_VOTE) {
        counts.clear();
      }
      List<ReplicaId> missing = new ArrayList<>();
      if (approves) {
        for (ReplicaId peer : host.cluster().replicas()) {
          if (!peer.equals(host.self())
              && counts.merge(peer, 1, Integer::sum) > MAX_UNANSWERED_VOTES) {
            missing.add(peer);
          }
        }
      }
      return List.copyOf(missing);
    }
  }
}
