package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.state.StateDiff;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.LongSupplier;

/**
 * Fetches a checkpoint's state from all peers at once, with one question open to each. What a peer
 * leaves out, gets wrong or is slow with is asked of the others, so no peer can hold the transfer
 * up.
 */
public final class StateFetcher {
  private static final int MIN_PATIENCE_TICKS = 20;
  private static final int MAX_PATIENCE_TICKS = 640;
  private static final int REST_TICKS = 4;

  /** A peer with nothing to do is given what another has held for this long. */
  private static final int HELD_TICKS = 3;

  /**
   * A peer's word that it lacks the checkpoint may be a lie, so it counts only after this many
   * stalls' time.
   */
  private static final int STALLS_PER_LACK = 10;

  private static final long COPY_STEP_BYTES = 1 << 20;

  /** How often peers are told to keep the checkpoint, while the damaged copy leaves them idle. */
  private static final int RENEWAL_TICKS = 100;

  private static final class Source {
    final Principal peer;
    List<StateDiff.Piece> asked = List.of();
    long question;
    long askedAt;

    /** When its question is given up, or if it has none, when it may be asked again. */
    long due;

    int patience = MIN_PATIENCE_TICKS;
    long lastServed;
    boolean lacks;

    Source(Principal peer) {
      this.peer = peer;
    }
  }

  private final BiConsumer<Principal, PeerMessage.WantState> sender;
  private final LongSupplier questions;
  private final Map<Principal, Source> sources = new LinkedHashMap<>();
  private StateDiff diff;
  private long ticks;
  private long bytes;

  /** When the damaged copy last supplied a piece. */
  private long lastCopied = Integer.MIN_VALUE;

  /** It doubles with each new target, so that in the end one is kept for long enough. */
  private int stallTicks = MIN_PATIENCE_TICKS;

  public StateFetcher(
      StateDiff diff,
      List<? extends Principal> peers,
      BiConsumer<Principal, PeerMessage.WantState> sender,
      LongSupplier questions) {
    this.diff = diff;
    this.sender = sender;
    this.questions = questions;
    peers.forEach(peer -> sources.put(peer, new Source(peer)));
    begin();
  }

  StateDiff diff() {
    return diff;
  }

  /** Returns the size of all the good pieces that peers have sent. */
  public long bytes() {
    return bytes;
  }

  /** Turns to a newer checkpoint. */
  void retarget(StateDiff newer) {
    diff = newer;
    stallTicks = Math.min(2 * stallTicks, MAX_PATIENCE_TICKS);
    begin();
  }

  /**
   * Returns whether nobody serves this checkpoint, or only some, who may be doing so slowly on
   * purpose.
   */
  public boolean isStalled() {
    return sources.values().stream()
            .allMatch(source -> ticks - Math.max(source.lastServed, lastCopied) > stallTicks)
        || sources.values().stream()
            .anyMatch(source ->
                source.lacks && ticks - source.lastServed > (long) STALLS_PER_LACK * stallTicks);
  }

  /** Takes some pieces from the damaged copy, and asks peers for those that it lacks. */
  void tryCopy() {
    if (diff.tryCopy(COPY_STEP_BYTES)) {
      lastCopied = ticks;
    }
    ask();
  }

  public void tick() {
    ticks++;
    if (ticks % RENEWAL_TICKS == 0 && ticks - lastCopied <= RENEWAL_TICKS) {
      PeerMessage.WantState nothing =
          new PeerMessage.WantState(questions.getAsLong(), diff.target().root(), List.of());
      sources.keySet().forEach(peer -> sender.accept(peer, nothing));
    }
    for (Source source : sources.values()) {
      if (!source.asked.isEmpty() && ticks >= source.due) {
        source.patience = Math.min(2 * source.patience, MAX_PATIENCE_TICKS);
        settle(source, 0);
      }
    }
    ask();
  }

  public void receive(Principal peer, PeerMessage.StatePart part) {
    Source source = sources.get(peer);
    if (source == null || source.asked.isEmpty() || part.id() != source.question) {
      return;
    }
    int good = 0;
    while (good < Math.min(part.values().size(), source.asked.size())
        && diff.accept(source.asked.get(good), part.values().get(good))) {
      bytes += part.values().get(good++).size();
    }
    source.lacks = good == 0;
    if (good > 0) {
      source.lastServed = ticks;
    }
    settle(source, good);
    ask();
  }

  /** Asks everyone for the root, which also has each keep the checkpoint. */
  private void begin() {
    List<StateDiff.Piece> root = diff.take();
    for (Source source : sources.values()) {
      source.lastServed = ticks;
      source.lacks = false;
      ask(source, root);
    }
  }

  /**
   * Gives back what a peer did not supply. One that supplied nothing rests, so that others get it.
   */
  private void settle(Source source, int supplied) {
    diff.giveBack(source.asked.subList(supplied, source.asked.size()));
    source.asked = List.of();
    source.due = supplied == 0 ? ticks + REST_TICKS : ticks;
  }

  /**
   * Peers that have been waiting longest go first, so that none can keep the last pieces to itself.
   */
  private void ask() {
    List<Source> inTurn = sources.values().stream()
        .sorted(Comparator.comparingLong(each -> each.question))
        .toList();
    for (Source source : inTurn) {
      if (source.asked.isEmpty() && ticks >= source.due) {
        List<StateDiff.Piece> fresh = diff.take();
        ask(source, fresh.isEmpty() ? heldForLong(inTurn) : fresh);
      }
    }
  }

  private List<StateDiff.Piece> heldForLong(List<Source> holders) {
    return holders.stream()
        .filter(holder -> ticks - holder.askedAt >= HELD_TICKS)
        .map(holder -> holder.asked.stream().filter(diff::wants).toList())
        .filter(pieces -> !pieces.isEmpty())
        .findFirst()
        .orElse(List.of());
  }

  private void ask(Source source, List<StateDiff.Piece> pieces) {
    source.asked = pieces;
    if (!pieces.isEmpty()) {
      source.question = questions.getAsLong();
      source.askedAt = ticks;
      source.due = ticks + source.patience;
      sender.accept(
          source.peer,
          new PeerMessage.WantState(
              source.question,
              diff.target().root(),
              pieces.stream().map(StateDiff.Piece::key).toList()));
    }
  }
}
