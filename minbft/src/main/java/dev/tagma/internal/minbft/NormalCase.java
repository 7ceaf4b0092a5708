package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.minbft.StreamMessage.Vote;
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
 * Orders batches within one view. See "normal case operation" in section 4 of the MinBFT paper
 * (Veronese et al., 2013).
 *
 * <p>The view's history is its base and then, for each slot, the first PREPARE for that slot in the
 * primary's stream. It ends at the first such PREPARE that is invalid. All replicas deliver that
 * stream in the same order, so the primary cannot give two of them different histories. A slot
 * commits when votes of f+1 replicas on that history cover it. Unlike the paper's sequence numbers,
 * slots are not the primary's counter values, and they continue from one view to the next.
 *
 * <p>MinZyzzyva (MinBFT paper, section 5) differs in two ways. Once the view's base has committed,
 * a replica executes and replies speculatively for every slot that it could vote for. And a backup
 * defers its COMMIT until someone needs it. A speculative reply obliges the replica to cast that
 * vote, at the latest when it leaves the view. The slow path completes on f+1 final replies. The
 * paper's certificate of f+1 speculative replies is unsafe, because a faulty replica can certify a
 * VIEW-CHANGE that shows no vote for a slot, and reply for that slot afterwards.
 */
final class NormalCase {
  /**
   * How many of this replica's votes may be uncommitted at once. Votes that a view change drops
   * stay in the stream until a checkpoint passes their slots, so this limits how much one failed
   * view can add to the stream.
   */
  private static final int MAX_UNCOMMITTED_VOTES = 128;

  private final Host host;
  private final History history;
  private final long view;
  private final ReplicaStream primaryStream;
  private final OwnStream ownStream;
  private final MinBftCheckpoints checkpoints;
  private final VoteTally tally;
  /** True for MinZyzzyva, and false for MinBFT. */
  private final boolean speculates;

  /**
   * The primary's first PREPARE for each slot that may still have to be appended to the history.
   */
  private final NavigableMap<Long, Prepare> firstPrepares = new TreeMap<>();

  /** The slots of this replica's votes that have not committed, in rising order. */
  private final Deque<Long> uncommittedVotes = new ArrayDeque<>();

  /**
   * The slots for which other replicas have sent a COMMIT. In MinZyzzyva each is a request for this
   * replica's COMMIT, unless the slot commits without it.
   */
  private final NavigableSet<Long> peerCommitSlots = new TreeSet<>();

  /**
   * Whether this view's base is installed. Until it is, votes are collected, but nothing is
   * appended, voted for or committed.
   */
  private boolean active;

  /** The last slot of this view's base. */
  private long baseEnd;

  private long committedSlot;

  /** The highest slot for which a client or a replica needs this replica's vote. */
  private long highestAskedSlot;

  NormalCase(Host host, long view, PersistentState state) {
    this.host = host;
    this.history = host.history();
    this.view = view;
    this.primaryStream = state.streams().of(host.cluster().primary(view));
    this.ownStream = state.ownStream();
    this.checkpoints = state.checkpoints();
    tally = new VoteTally(host.cluster());
    speculates = host.cluster().protocol().speculates();
  }

  boolean isActive() {
    return active;
  }

  /**
   * Starts voting, now that the view's base is installed. Slots inherited in the base must commit
   * again in this view, so a vote for the base is due at once. The MinBFT paper (section 4)
   * executes them without a vote, but a later view could then be built by replicas that never saw
   * them.
   *
   * @param baseSlot the last slot of the base
   */
  void activate(long baseSlot) {
    active = true;
    baseEnd = baseSlot;
    onAsked(baseEnd);
  }

  /** Returns the last slot that has committed in this view. */
  long committedSlot() {
    return committedSlot;
  }

  /** Records that a client or a replica needs this replica's vote for a slot. */
  void onAsked(long slot) {
    highestAskedSlot = Math.max(highestAskedSlot, slot);
  }

  /**
   * In MinZyzzyva, casts the votes that this replica's speculative replies oblige it to. They must
   * enter its stream before any VIEW-CHANGE, or they would be void.
   */
  void leave() {
    if (active && speculates) {
      voteUpTo(history.end());
    }
  }

  /**
   * Handles the next vote of this view in a replica's stream. A PREPARE counts only if it is the
   * primary's.
   */
  void onVote(ReplicaId voter, Vote vote) {
    if (vote instanceof Prepare prepare) {
      if (!voter.equals(primaryStream.owner())) {
        return;
      }
      // If this replica skipped a part of the primary's stream, that part may hold the first
      // PREPARE for any slot up to the highest skipped slot. Another PREPARE for such a slot must
      // not be taken for the first.
      if (prepare.slot() > primaryStream.highestSkippedSlot()) {
        firstPrepares.putIfAbsent(prepare.slot(), prepare);
      }
    } else if (!voter.equals(host.self())) {
      peerCommitSlots.add(vote.slot());
    }
    tally.add(voter, vote.position());
  }

  /**
   * Appends the slots for which the primary has sent a PREPARE, commits those that f+1 replicas
   * have voted for, and casts the votes that are due. On the primary it also proposes new batches.
   */
  void advance() {
    long stableSlot = checkpoints.stableSlot();
    firstPrepares
        .headMap(
            Math.max(
                active ? Math.max(history.end(), baseEnd) : 0,
                stableSlot - host.cluster().checkpointInterval().window()),
            true)
        .clear();
    tally.dropUpTo(Math.max(stableSlot, baseEnd - 1));
    peerCommitSlots.headSet(Math.max(stableSlot, committedSlot), true).clear();
    if (!active) {
      return;
    }
    if (!isPrimary()) {
      while (mayAddSlot(history.end() + 1) && tryAppend(firstPrepares.get(history.end() + 1))) {
        firstPrepares.remove(history.end());
      }
    }
    committedSlot = tally.committedSlot(history);
    host.execution().commitNow(committedSlot);
    while (!uncommittedVotes.isEmpty()
        && uncommittedVotes.element() <= Math.max(committedSlot, stableSlot)) {
      uncommittedVotes.remove();
    }
    if (ownStream.isReady() && uncommittedVotes.size() < MAX_UNCOMMITTED_VOTES) {
      // The primary proposes only while its USIG is idle. Requests gather in the meantime, so
      // batches grow with the load.
      int room = isPrimary() && history.end() >= stableSlot
          ? MAX_UNCOMMITTED_VOTES - uncommittedVotes.size()
          : 0;
      while (room > 0 && mayAddSlot(history.end() + 1)) {
        room = host.historyWriter().propose() ? room - 1 : 0;
      }
      voteUpTo(speculates && !isPrimary() ? slotToVoteFor() : history.end());
    }
    if (speculates && Math.max(committedSlot, stableSlot) >= baseEnd) {
      host.execution()
          .executeOnceDurable(view, /* committed= */ 0, /* localCommit= */ 0, history.end());
    }
  }

  /** Returns the slot up to which a MinZyzzyva backup must vote now, or 0 if no vote is needed. */
  private long slotToVoteFor() {
    long finalSlot = Math.max(committedSlot, checkpoints.stableSlot());
    Long peerCommitSlot = peerCommitSlots.floor(history.end());
    // The primary stops proposing at MAX_UNCOMMITTED_VOTES, so slots must commit even if nobody
    // asks. A backup therefore votes at each multiple of half that limit: if the history ends at
    // slot 200, for slot 192.
    long periodicSlot = history.end() - history.end() % (MAX_UNCOMMITTED_VOTES / 2);
    long slot = Math.max(
        Math.max(highestAskedSlot, periodicSlot), peerCommitSlot == null ? 0 : peerCommitSlot);
    return slot > finalSlot ? Math.min(slot, history.end()) : 0;
  }

  /** Asks peers for the missing batches of the PREPAREs that continue the history. */
  void fetchMissing() {
    if (active) {
      host.batches().fetch(upcomingPrepares().stream().map(Prepare::batch).toList());
    }
  }

  /**
   * Returns whether a slot is within the window, and whether voting for it keeps both the primary's
   * stream and this replica's bounded.
   */
  private boolean mayAddSlot(long slot) {
    return slot <= checkpoints.windowEnd()
        && primaryStream.allowsVoteFor(slot)
        && ownStream.allowsVoteFor(slot);
  }

  /**
   * Appends a PREPARE's batch to the history. Returns false if the PREPARE is missing or breaks the
   * hash chain, if its batch has not arrived or is dated too far ahead of this replica's clock, or
   * if the log is too far ahead of the disk or of the stored state.
   */
  private boolean tryAppend(@Nullable Prepare prepare) {
    if (prepare == null) {
      return false;
    }
    if (!extendsHistory(history.hashAt(history.end()), prepare)) {
      host.reports()
          .warn(primaryStream.owner() + "'s PREPARE for slot " + prepare.slot()
              + " does not follow from the slot before it");
      return false;
    }
    Batch batch = host.batches().received(prepare.batch());
    if (batch == null || !isTimely(batch)) {
      return false;
    }
    // Log the primary's stream first. Even after a crash, this replica's view-change evidence must
    // include the PREPARE of every slot that it votes for.
    primaryStream
        .drainUnlogged()
        .forEach(message -> host.log().writeLazily(new LogRecord.RetainedMessage(message)));
    return host.historyWriter().append(batch);
  }

  private boolean isTimely(Batch batch) {
    return host.batches()
        .isTimely(
            batch,
            primaryStream.owner(),
            () -> tally.hasQuorumAmong(
                upcomingPrepares().stream().map(Prepare::position).toList()));
  }

  /**
   * Adds one bundle to this replica's stream that votes for the history up to a slot, unless an
   * earlier vote or the stable checkpoint covers that slot. A backup casts a single COMMIT. The
   * primary casts a COMMIT for the base, if that is not yet covered, and a PREPARE for each later
   * slot.
   */
  private void voteUpTo(long lastSlot) {
    long lastVotedSlot =
        ownStream.lastVote().filter(vote -> vote.view() == view).map(Vote::slot).orElse(0L);
    long coveredSlot = Math.max(lastVotedSlot, checkpoints.stableSlot());
    if (lastSlot <= coveredSlot) {
      return;
    }
    List<Vote> votes = new ArrayList<>();
    long commitSlot = isPrimary() ? Math.max(coveredSlot, baseEnd) : lastSlot;
    if (commitSlot > coveredSlot) {
      votes.add(new Commit(position(commitSlot)));
    }
    for (long slot = commitSlot + 1; slot <= lastSlot; slot++) {
      votes.add(new Prepare(position(slot), history.batchAt(slot)));
    }
    votes.forEach(vote -> uncommittedVotes.add(vote.slot()));
    ownStream.append(List.copyOf(votes));
  }

  /**
   * Returns the PREPAREs for the slots that follow the history's end, up to the first that is
   * missing or breaks the hash chain.
   */
  private List<Prepare> upcomingPrepares() {
    List<Prepare> chain = new ArrayList<>();
    Digest hash = history.hashAt(history.end());
    for (Prepare next;
        (next = firstPrepares.get(history.end() + 1 + chain.size())) != null
            && extendsHistory(hash, next); ) {
      chain.add(next);
      hash = next.position().history();
    }
    return chain;
  }

  private static boolean extendsHistory(Digest historyHash, Prepare prepare) {
    return Position.extend(historyHash, prepare.batch())
        .equals(prepare.position().history());
  }

  private Position position(long slot) {
    return new Position(view, slot, history.hashAt(slot));
  }

  private boolean isPrimary() {
    return primaryStream.owner().equals(host.self());
  }
}
