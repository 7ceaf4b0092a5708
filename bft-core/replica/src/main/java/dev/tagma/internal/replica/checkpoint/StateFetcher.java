package dev.tagma.internal.replica.checkpoint;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.state.StateDiff;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.LongSupplier;

/**
 * The fetching side of a state transfer. It asks all peers at once for different <i>pieces</i> of a
 * checkpoint's state, which are its entries and the nodes of its Merkle tree, with one open request
 * to each. Pieces that a peer leaves out, gets wrong or is slow to send are requested from the
 * others, so no peer can hold the transfer up. Time is counted in calls of {@link #tick}, which
 * come every 50 ms.
 *
 * <p>See section 6.2.2 of the PBFT paper (Castro and Liskov, 2002), which asks one designated
 * replier at a time instead.
 */
public final class StateFetcher {
  private static final int MIN_TIMEOUT_TICKS = 20;
  private static final int MAX_TIMEOUT_TICKS = 640;
  /** How long a peer that has supplied nothing is left out before it is asked again. */
  private static final int BACKOFF_TICKS = 4;

  /**
   * When no unrequested piece is left, an idle peer is also asked for pieces that another peer has
   * left unanswered for this long.
   */
  private static final int OVERDUE_TICKS = 3;

  /**
   * A Byzantine peer may only pretend to lack the checkpoint. So a peer that lacks it makes the
   * transfer count as stalled only after supplying nothing for this many times {@code stallTicks}.
   */
  private static final int LACKING_PEER_STALL_FACTOR = 10;

  private static final long COPY_STEP_BYTES = 1 << 20;

  /**
   * How often peers are sent an empty request while pieces are being copied from this replica's own
   * damaged store. The request renews this replica's lease at each peer's {@link StateServer}, so
   * that a peer which is asked for nothing still keeps the checkpoint.
   */
  private static final int LEASE_REFRESH_TICKS = 100;

  /** A peer that pieces are fetched from, and its open request. */
  private static final class PeerSource {
    final Principal peer;
    /** The pieces in the peer's open request. The list is empty if no request is open. */
    List<StateDiff.Piece> requested = List.of();

    long requestId;
    long requestedAtTick;

    /**
     * The tick at which the open request times out. If no request is open, the tick from which the
     * peer may be asked again.
     */
    long dueTick;

    /**
     * How long the peer has to answer a request. This doubles with each timeout, up to
     * {@code MAX_TIMEOUT_TICKS}.
     */
    int timeoutTicks = MIN_TIMEOUT_TICKS;

    long lastServedTick;
    /**
     * Whether the peer's last answer held no valid piece, as when it does not have the checkpoint.
     */
    boolean lacksCheckpoint;

    PeerSource(Principal peer) {
      this.peer = peer;
    }
  }

  private final BiConsumer<Principal, PeerMessage.WantState> sender;
  private final LongSupplier requestIds;
  private final Map<Principal, PeerSource> sources = new LinkedHashMap<>();
  private StateDiff diff;
  private long ticks;
  private long bytes;

  /** The tick at which the damaged copy last supplied a piece. */
  private long lastCopiedTick = Integer.MIN_VALUE;

  /**
   * How long the transfer may go without a piece before it counts as stalled. This doubles with
   * each switch to a newer checkpoint, up to {@code MAX_TIMEOUT_TICKS}, so that a transfer on a
   * slow network does not keep switching before any piece can arrive.
   */
  private int stallTicks = MIN_TIMEOUT_TICKS;

  public StateFetcher(
      StateDiff diff,
      List<? extends Principal> peers,
      BiConsumer<Principal, PeerMessage.WantState> sender,
      LongSupplier requestIds) {
    this.diff = diff;
    this.sender = sender;
    this.requestIds = requestIds;
    peers.forEach(peer -> sources.put(peer, new PeerSource(peer)));
    requestRoot();
  }

  StateDiff diff() {
    return diff;
  }

  /** Returns the total size of the valid pieces that peers have sent. */
  public long bytes() {
    return bytes;
  }

  /** Switches the transfer to a newer checkpoint. */
  void retarget(StateDiff newer) {
    diff = newer;
    stallTicks = Math.min(2 * stallTicks, MAX_TIMEOUT_TICKS);
    requestRoot();
  }

  /**
   * Returns whether the transfer should switch to a newer checkpoint. That is so if no piece has
   * come for {@code stallTicks}. It is also so if some peer has long lacked this checkpoint, since
   * the peers that still serve it may be Byzantine, and slow on purpose.
   */
  public boolean isStalled() {
    return sources.values().stream()
            .allMatch(
                source -> ticks - Math.max(source.lastServedTick, lastCopiedTick) > stallTicks)
        || sources.values().stream()
            .anyMatch(source -> source.lacksCheckpoint
                && ticks - source.lastServedTick > (long) LACKING_PEER_STALL_FACTOR * stallTicks);
  }

  /**
   * Copies some sound pieces from this replica's own damaged store, and asks peers for the pieces
   * that are absent or wrong there.
   */
  void tryCopy() {
    if (diff.searchDamagedCopy(COPY_STEP_BYTES)) {
      lastCopiedTick = ticks;
    }
    requestPieces();
  }

  public void tick() {
    ticks++;
    if (ticks % LEASE_REFRESH_TICKS == 0 && ticks - lastCopiedTick <= LEASE_REFRESH_TICKS) {
      PeerMessage.WantState leaseRefresh =
          new PeerMessage.WantState(requestIds.getAsLong(), diff.target().root(), List.of());
      sources.keySet().forEach(peer -> sender.accept(peer, leaseRefresh));
    }
    for (PeerSource source : sources.values()) {
      if (!source.requested.isEmpty() && ticks >= source.dueTick) {
        source.timeoutTicks = Math.min(2 * source.timeoutTicks, MAX_TIMEOUT_TICKS);
        closeRequest(source, 0);
      }
    }
    requestPieces();
  }

  /**
   * Handles a peer's answer, and uses its pieces up to the first invalid one. An answer to any but
   * the open request is ignored.
   */
  public void receive(Principal peer, PeerMessage.StatePart part) {
    PeerSource source = sources.get(peer);
    if (source == null || source.requested.isEmpty() || part.id() != source.requestId) {
      return;
    }
    int validPieces = 0;
    while (validPieces < Math.min(part.values().size(), source.requested.size())
        && diff.accept(source.requested.get(validPieces), part.values().get(validPieces))) {
      bytes += part.values().get(validPieces++).size();
    }
    source.lacksCheckpoint = validPieces == 0;
    if (validPieces > 0) {
      source.lastServedTick = ticks;
    }
    closeRequest(source, validPieces);
    requestPieces();
  }

  /**
   * Asks every peer for the root of the Merkle tree. The request also makes each peer keep the
   * checkpoint.
   */
  private void requestRoot() {
    List<StateDiff.Piece> root = diff.takePieces();
    for (PeerSource source : sources.values()) {
      source.lastServedTick = ticks;
      source.lacksCheckpoint = false;
      requestPieces(source, root);
    }
  }

  /**
   * Closes a peer's request, and returns the pieces that it did not supply to the queue. A peer
   * that supplied nothing is left out for a while, so that other peers are asked for those pieces.
   */
  private void closeRequest(PeerSource source, int supplied) {
    diff.giveBack(source.requested.subList(supplied, source.requested.size()));
    source.requested = List.of();
    source.dueTick = supplied == 0 ? ticks + BACKOFF_TICKS : ticks;
  }

  /**
   * Sends a request to each idle peer. The peer whose last request is oldest goes first, so that no
   * peer can keep the last pieces to itself.
   */
  private void requestPieces() {
    List<PeerSource> oldestFirst = sources.values().stream()
        .sorted(Comparator.comparingLong(each -> each.requestId))
        .toList();
    for (PeerSource source : oldestFirst) {
      if (source.requested.isEmpty() && ticks >= source.dueTick) {
        List<StateDiff.Piece> unrequested = diff.takePieces();
        requestPieces(source, unrequested.isEmpty() ? overduePieces(oldestFirst) : unrequested);
      }
    }
  }

  /**
   * Returns the pieces that are still missing from the first overdue request, or none if no request
   * is overdue.
   */
  private List<StateDiff.Piece> overduePieces(List<PeerSource> holders) {
    return holders.stream()
        .filter(holder -> ticks - holder.requestedAtTick >= OVERDUE_TICKS)
        .map(holder -> holder.requested.stream().filter(diff::isMissing).toList())
        .filter(pieces -> !pieces.isEmpty())
        .findFirst()
        .orElse(List.of());
  }

  private void requestPieces(PeerSource source, List<StateDiff.Piece> pieces) {
    source.requested = pieces;
    if (!pieces.isEmpty()) {
      source.requestId = requestIds.getAsLong();
      source.requestedAtTick = ticks;
      source.dueTick = ticks + source.timeoutTicks;
      sender.accept(
          source.peer,
          new PeerMessage.WantState(
              source.requestId,
              diff.target().root(),
              pieces.stream().map(StateDiff.Piece::key).toList()));
    }
  }
}
