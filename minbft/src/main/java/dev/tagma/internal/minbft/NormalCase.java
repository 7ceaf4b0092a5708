package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Vote.Commit;
import dev.tagma.internal.minbft.Vote.Prepare;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Host;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Ordering within one view. The view's log is, for each slot, the first PREPARE for that slot in
 * the primary's stream, and it ends at the first that is not valid. Since all take that stream in
 * one order, the primary cannot give two replicas different logs. A slot commits when f+1 votes on
 * that log cover it.
 */
final class NormalCase {
  private final Host host;
  private final History history;
  private final long view;
  private final VoteStream primary;

  private final OwnStream own;
  private final Checkpoints checkpoints;
  private final Tally tally;

  /** The first PREPARE for each slot above the history's end. */
  private final NavigableMap<Long, Prepare> prepares = new TreeMap<>();

  NormalCase(Host host, long view, Streams streams, OwnStream own, Checkpoints checkpoints) {
    this.host = host;
    this.history = host.history();
    this.view = view;
    this.primary = streams.of(host.cluster().primary(view));

    this.own = own;
    this.checkpoints = checkpoints;
    tally = new Tally(host.cluster());
  }

  /** Returns whether a stream may be taken past a vote. */
  boolean admits(Vote vote) {
    return vote.position().view() <= view && vote.position().slot() <= checkpoints.windowEnd();
  }

  /** Takes the next vote of a replica's stream. */
  void onVote(ReplicaId voter, Vote vote) {
    long slot = vote.position().slot();
    if (vote instanceof Prepare prepare) {
      if (!voter.equals(primary.owner())) {
        return;
      }
      // For a slot that the skipped part of the stream covers, this need not be the first PREPARE.
      if (slot > Math.max(history.end(), primary.resumedAbove())) {
        prepares.putIfAbsent(slot, prepare);
      }
    }
    tally.add(voter, vote.position());
  }

  /** Extends the history as far as it can go, and votes for it. */
  void extend() {
    prepares
        .headMap(
            Math.max(
                history.end(),
                checkpoints.stableSlot() - host.cluster().cadence().window()),
            true)
        .clear();
    if (!isPrimary()) {
      while (mayAdd(history.end() + 1) && accept(prepares.get(history.end() + 1))) {
        prepares.remove(history.end());
      }
    }
    if (own.isFree()) {
      // Requests wait while a bundle is on its way, so batches grow with the load.
      boolean proposing = isPrimary();
      while (proposing && mayAdd(history.end() + 1)) {
        proposing = host.propose();
      }
      vote();
    }
    host.commit(tally.committed(history, checkpoints.stableSlot()));
  }

  /** Asks for the batches that the next PREPAREs name. */
  void fetchMissing() {
    host.fetch(upcoming().stream().map(Prepare::batch).toList());
  }

  private boolean mayAdd(long slot) {
    return slot <= checkpoints.windowEnd()
        && primary.allowsVoteFor(slot)
        && own.allowsVoteFor(slot);
  }

  private boolean accept(@Nullable Prepare prepare) {
    if (prepare == null) {
      return false;
    }
    if (!follows(history.hashAt(history.end()), prepare)) {
      host.warn(primary.owner() + "'s PREPARE for slot " + prepare.position().slot()
          + " does not follow from the slot before it");
      return false;
    }
    Batch batch = host.arrived(prepare.batch());
    return batch != null && isTimely(batch) && host.append(batch);
  }

  /** A time in the future only puts a batch off: until that time, or until f+1 have accepted it. */
  private boolean isTimely(Batch batch) {
    if (batch.time() <= host.wallMillis() + Host.SKEW_MILLIS
        || tally.hasQuorumAmong(upcoming().stream().map(Prepare::position).toList())) {
      return true;
    }
    host.warn(primary.owner() + "'s clock is more than " + Host.SKEW_MILLIS / 1000
        + " s ahead of this replica's, which delays requests");
    return false;
  }

  private void vote() {
    long after = Math.max(own.voted(), checkpoints.stableSlot());
    if (history.end() <= after) {
      return;
    }
    own.seal(
        isPrimary()
            ? LongStream.rangeClosed(after + 1, history.end())
                .<Vote>mapToObj(slot -> new Prepare(position(slot), history.batchAt(slot)))
                .toList()
            : List.of(new Commit(position(history.end()))));
  }

  /** Returns the PREPAREs that continue the history, as far as they form a chain. */
  private List<Prepare> upcoming() {
    List<Prepare> chain = new ArrayList<>();
    Digest hash = history.hashAt(history.end());
    for (Prepare next;
        (next = prepares.get(history.end() + 1 + chain.size())) != null && follows(hash, next); ) {
      chain.add(next);
      hash = next.position().history();
    }
    return chain;
  }

  private static boolean follows(Digest history, Prepare prepare) {
    return Position.extend(history, prepare.batch()).equals(prepare.position().history());
  }

  private Position position(long slot) {
    return new Position(view, slot, history.hashAt(slot));
  }

  private boolean isPrimary() {
    return primary.owner().equals(host.self());
  }
}
