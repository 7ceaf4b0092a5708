package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Header.Prepare;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Host;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Ordering within one view. The view's log is its base and then, for each slot, the first PREPARE
 * for that slot in the primary's stream; it ends at the first that is not valid. Since all take
 * that stream in one order, the primary cannot give two replicas different logs. A slot commits
 * when f+1 votes on that log cover it.
 *
 * <p>MinZyzzyva differs in two things: a replica executes and replies wherever it could vote, and a
 * backup puts off its COMMIT until someone needs it. Its reply stands for that vote, which it casts
 * at the latest when it leaves the view.
 */
final class NormalCase {
  /**
   * How many of its votes may wait to commit. Those that a view change drops stay in the stream
   * until a checkpoint passes their slots, so this is the most that one failed view can add to it.
   */
  private static final int OPEN_VOTES = 128;

  private final Host host;
  private final History history;
  private final long view;
  private final ReplicaStream primary;
  private final OwnStream own;
  private final Checkpoints checkpoints;
  private final Tally tally;
  private final boolean speculates;

  /** The first PREPARE for each slot that the history may not have yet. */
  private final NavigableMap<Long, Prepare> prepares = new TreeMap<>();

  /** The slots of this replica's votes that have not committed. */
  private final Deque<Long> open = new ArrayDeque<>();

  /** The slots of others' COMMITs. Each asks for this replica's, unless it commits without. */
  private final NavigableSet<Long> echoes = new TreeSet<>();

  /** Whether the history is this view's. Until then votes are only collected. */
  private boolean active;

  private long base;
  private long committed;

  /** The last slot that someone needs this replica's vote for. */
  private long asked;

  NormalCase(Host host, long view, Memory memory) {
    this.host = host;
    this.history = host.history();
    this.view = view;
    this.primary = memory.streams().of(host.cluster().primary(view));
    this.own = memory.own();
    this.checkpoints = memory.checkpoints();
    tally = new Tally(host.cluster());
    speculates = host.cluster().protocol().speculates();
  }

  boolean isActive() {
    return active;
  }

  /** Starts to vote, now that the base that ends at a slot is installed. */
  void activate(long baseSlot) {
    active = true;
    base = baseSlot;
    onAsked(base);
  }

  /** Returns the last slot that has committed in this view. */
  long committed() {
    return committed;
  }

  void onAsked(long slot) {
    asked = Math.max(asked, slot);
  }

  /**
   * Casts the votes that its speculative replies stood for. They must precede any VIEW-CHANGE, or
   * they would be void.
   */
  void leave() {
    if (active && speculates) {
      vote(history.end());
    }
  }

  /** Takes the next vote of this view in a replica's stream. */
  void onVote(ReplicaId voter, Vote vote) {
    if (vote instanceof Prepare prepare) {
      if (!voter.equals(primary.owner())) {
        return;
      }
      // For a slot that the skipped part of the stream covers, this need not be the first PREPARE.
      if (prepare.slot() > primary.resumedAbove()) {
        prepares.putIfAbsent(prepare.slot(), prepare);
      }
    } else if (!voter.equals(host.self())) {
      echoes.add(vote.slot());
    }
    tally.add(voter, vote.position());
  }

  /** Extends the history as far as it can go, and votes for it. */
  void advance() {
    long stable = checkpoints.stableSlot();
    prepares
        .headMap(
            Math.max(
                active ? Math.max(history.end(), base) : 0,
                stable - host.cluster().cadence().window()),
            true)
        .clear();
    tally.dropUpTo(Math.max(stable, base - 1));
    echoes.headSet(Math.max(stable, committed), true).clear();
    if (!active) {
      return;
    }
    if (!isPrimary()) {
      while (mayAdd(history.end() + 1) && accept(prepares.get(history.end() + 1))) {
        prepares.remove(history.end());
      }
    }
    committed = tally.committed(history);
    host.commit(committed);
    while (!open.isEmpty() && open.element() <= Math.max(committed, stable)) {
      open.remove();
    }
    if (own.isFree() && host.isUsigRested() && open.size() < OPEN_VOTES) {
      // Requests wait while a bundle is on its way, so batches grow with the load.
      int room = isPrimary() && history.end() >= stable ? OPEN_VOTES - open.size() : 0;
      while (room > 0 && mayAdd(history.end() + 1)) {
        room = host.propose() ? room - 1 : 0;
      }
      vote(speculates && !isPrimary() ? needed() : history.end());
    }
    if (speculates && Math.max(committed, stable) >= base) {
      host.speculate(0);
    }
  }

  /** Returns how far a backup of MinZyzzyva must vote now. */
  private long needed() {
    long settled = Math.max(committed, checkpoints.stableSlot());
    Long echo = echoes.floor(history.end());
    // The primary stops at OPEN_VOTES, so some slots must commit unasked.
    long unasked = history.end() - history.end() % (OPEN_VOTES / 2);
    long slot = Math.max(Math.max(asked, unasked), echo == null ? 0 : echo);
    return slot > settled ? Math.min(slot, history.end()) : 0;
  }

  /** Asks for the batches that the next PREPAREs name. */
  void fetchMissing() {
    if (active) {
      host.fetch(upcoming().stream().map(Prepare::batch).toList());
    }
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
      host.warn(primary.owner() + "'s PREPARE for slot " + prepare.slot()
          + " does not follow from the slot before it");
      return false;
    }
    Batch batch = host.arrived(prepare.batch());
    if (batch == null || !isTimely(batch)) {
      return false;
    }
    // A VIEW-CHANGE must show the primary's stream for each slot that this replica votes for.
    primary.takeUnlogged().forEach(message -> host.logLazily(new Entry.Kept(message)));
    return host.append(batch);
  }

  private boolean isTimely(Batch batch) {
    return host.isTimely(
        batch,
        primary.owner(),
        () -> tally.hasQuorumAmong(upcoming().stream().map(Prepare::position).toList()));
  }

  private void vote(long last) {
    long voted =
        own.lastVote().filter(vote -> vote.view() == view).map(Vote::slot).orElse(0L);
    long after = Math.max(voted, checkpoints.stableSlot());
    if (last <= after) {
      return;
    }
    List<Vote> votes = new ArrayList<>();
    long covered = isPrimary() ? Math.max(after, base) : last;
    if (covered > after) {
      votes.add(new Commit(position(covered)));
    }
    for (long slot = covered + 1; slot <= last; slot++) {
      votes.add(new Prepare(position(slot), history.batchAt(slot)));
    }
    votes.forEach(vote -> open.add(vote.slot()));
    own.seal(List.copyOf(votes));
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
