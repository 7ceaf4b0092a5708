package dev.tagma.internal.replica.viewchange;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogRecords;
import dev.tagma.internal.replica.peer.Complaint;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.slf4j.LoggerFactory;

/**
 * Collects each replica's latest complaint, and decides from them which views are over. A view is
 * over once f+1 replicas have complained of it or of a later view. One of those replicas is
 * correct, and has either given up on the view or seen evidence that it was over.
 *
 * <p>So one complaint from each replica is all the evidence that a peer needs to follow, however
 * many views it has missed.
 */
public final class ComplaintTally {
  private static final int TICKS_PER_RESEND = 6;

  private final ReplicaId self;
  private final Keyring keyring;
  private final DurabilityBarrier barrier;
  private final Peers peers;
  private final Map<ReplicaId, Complaint> latest = new TreeMap<>();

  /** The lowest view that the complaints have not ended. */
  private long firstOpenView;

  private long ticks;

  public ComplaintTally(
      ReplicaId self,
      Keyring keyring,
      DurabilityBarrier barrier,
      Peers peers,
      List<Complaint> logged) {
    this.self = self;
    this.keyring = keyring;
    this.barrier = barrier;
    this.peers = peers;
    logged.forEach(this::keepIfLatest);
    firstOpenView = computeFirstOpenView();
  }

  public long firstOpenView() {
    return firstOpenView;
  }

  /**
   * Signs and broadcasts a complaint of a view's primary, unless this replica has already
   * complained of that view or a later one.
   */
  public void complain(long view, String reason) {
    if (!hasComplainedOf(view)) {
      LoggerFactory.getLogger(ComplaintTally.class)
          .warn(
              "complaining of {}, the primary of view {}: {}",
              keyring.cluster().primary(view),
              view,
              reason);
      List<Complaint> own = List.of(Complaint.sign(keyring, self, view));
      broadcast(own);
      receive(own);
    }
  }

  /**
   * Records complaints whose signatures have been checked. If they end a view, the evidence is
   * logged and passed on to all peers.
   */
  public void receive(List<Complaint> complaints) {
    complaints.forEach(this::keepIfLatest);
    long open = computeFirstOpenView();
    if (open > firstOpenView) {
      firstOpenView = open;
      log();
      broadcast(all());
    }
  }

  /**
   * Periodically resends complaints. During a view change it resends all of them, so that peers
   * follow. In an active view it resends only this replica's complaint of that view, because the
   * protocol's own certificate for the view brings lagging replicas along.
   */
  void tick(long view, boolean active) {
    if (++ticks % TICKS_PER_RESEND != 0) {
      return;
    }
    if (!active) {
      broadcast(all());
    } else if (hasComplainedOf(view)) {
      broadcast(List.of(requireNonNull(latest.get(self))));
    }
  }

  /**
   * Logs the complaints that have ended the earlier views. A VIEW-CHANGE survives a crash, so the
   * complaints that justify it must survive too.
   */
  public void log() {
    if (firstOpenView > 0) {
      barrier.log(LogRecords.ofComplaints(all()));
    }
  }

  private boolean hasComplainedOf(long view) {
    Complaint own = latest.get(self);
    return own != null && own.view() >= view;
  }

  private void keepIfLatest(Complaint complaint) {
    latest.merge(
        complaint.sender(), complaint, (old, added) -> added.view() > old.view() ? added : old);
  }

  /**
   * Returns one more than the (f+1)-th highest view that replicas have complained of, or 0 if at
   * most f have complained. For example, with f = 1 and complaints of views 7, 4 and 2, it returns
   * 5.
   */
  private long computeFirstOpenView() {
    long[] views = latest.values().stream().mapToLong(Complaint::view).sorted().toArray();
    int f = keyring.cluster().f();
    return views.length > f ? views[views.length - 1 - f] + 1 : 0;
  }

  private List<Complaint> all() {
    return List.copyOf(latest.values());
  }

  private void broadcast(List<Complaint> complaints) {
    peers.broadcast(new PeerMessage.Complained(complaints).encode());
  }
}
