package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.slf4j.LoggerFactory;

/**
 * Each replica's latest complaint. A view is over when f+1 have complained of it or of a later one:
 * a correct replica among them then gave up on it, or had evidence that it was over. So these few
 * complaints are always all the evidence that a peer needs in order to follow, however many views
 * it has missed.
 */
final class Complaints {
  private static final int TICKS_PER_RESEND = 6;

  private final ReplicaId self;
  private final Keyring keyring;
  private final Outbox outbox;
  private final Peers peers;
  private final Map<ReplicaId, Complaint> latest = new TreeMap<>();

  /** The lowest view that is not over. */
  private long firstOpenView;

  private long ticks;

  Complaints(ReplicaId self, Keyring keyring, Outbox outbox, Peers peers, List<Complaint> logged) {
    this.self = self;
    this.keyring = keyring;
    this.outbox = outbox;
    this.peers = peers;
    logged.forEach(this::keep);
    firstOpenView = count();
  }

  long firstOpenView() {
    return firstOpenView;
  }

  /** Complains of a view, unless this replica has. */
  void complain(long view, String reason) {
    if (!hasComplainedOf(view)) {
      LoggerFactory.getLogger(Replica.class)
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

  void receive(List<Complaint> complaints) {
    complaints.forEach(this::keep);
    long open = count();
    if (open > firstOpenView) {
      firstOpenView = open;
      log();
      broadcast(all());
    }
  }

  /**
   * Resends what may be needed. Once a view is active, its own certificate brings laggards along.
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

  /** Logs the evidence, which must outlive a crash as a VIEW-CHANGE that rests on it does. */
  void log() {
    if (firstOpenView > 0) {
      outbox.log(Records.ofComplaints(all()));
    }
  }

  private boolean hasComplainedOf(long view) {
    Complaint own = latest.get(self);
    return own != null && own.view() >= view;
  }

  private void keep(Complaint complaint) {
    latest.merge(
        complaint.sender(), complaint, (old, added) -> added.view() > old.view() ? added : old);
  }

  private long count() {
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
