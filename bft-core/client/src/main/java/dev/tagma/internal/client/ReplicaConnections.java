package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A client's connections to the replicas of one epoch, with the reason why each unreachable replica
 * is not connected. It also chooses the designated replier, the one executor that sends large
 * results whole.
 */
final class ReplicaConnections {
  private final ClusterConfig cluster;
  private final Map<ReplicaId, Link> links = new TreeMap<>();
  private final Map<ReplicaId, String> unreachableReasons = new HashMap<>();

  /** The MAC key that each connected replica has sent. */
  private final Map<ReplicaId, MacKey> keys = new HashMap<>();

  private SessionId session = new SessionId(0, 0);

  /**
   * The designated replier: the one executor that sends large results whole, while the others send
   * only their hash. See "Digest Replies" in section 6.1 of the PBFT paper (Castro and Liskov,
   * 2002).
   */
  private ReplicaId replier;

  /**
   * Creates an instance without connections. {@code random} selects the first designated replier,
   * so that clients spread their load over the executors.
   */
  ReplicaConnections(ClusterConfig cluster, long random) {
    this.cluster = cluster;
    replier = cluster.executors().get(Math.floorMod(random, cluster.executors().size()));
  }

  /**
   * Asks every connected replica, and each replica that connects later, to send the replies of
   * session {@code id} to this client.
   */
  void attach(SessionId id) {
    session = id;
    links.keySet().forEach(this::attach);
  }

  ReplicaId replier() {
    return replier;
  }

  /**
   * Makes the next of {@code candidates} the designated replier, in round-robin order of replica
   * id. It does nothing if there are no candidates.
   */
  void chooseReplier(List<ReplicaId> candidates) {
    if (!candidates.isEmpty()) {
      replier = candidates.stream()
          .filter(each -> each.index() > replier.index())
          .findFirst()
          .orElse(candidates.get(0));
      attach(session);
    }
  }

  void opened(ReplicaId replica, Link link) {
    links.put(replica, link);
    unreachableReasons.remove(replica);
    attach(replica);
    replaceUnreachableReplier();
  }

  void closed(ReplicaId replica, Link link) {
    if (links.remove(replica, link)) {
      keys.remove(replica);
      unreachable(replica, "the connection closed");
    }
  }

  void unreachable(ReplicaId replica, String reason) {
    unreachableReasons.put(replica, reason);
    replaceUnreachableReplier();
  }

  void onKey(ReplicaId replica, ToClient.Key key) {
    keys.put(replica, new MacKey(key.secret()));
  }

  /**
   * Returns the {@link ToReplica.Submit#macs} of an envelope, or no bytes if too few backups could
   * vouch for it. The primary needs no MAC, and it gets zeros like a replica whose key is unknown.
   */
  Bytes macsOf(Envelope envelope, ReplicaId primary) {
    if (keys.size() <= cluster.f()) {
      return Bytes.EMPTY;
    }
    byte[] macs = new byte[cluster.size() * MacKey.MAC_BYTES];
    keys.forEach((replica, key) -> {
      if (!replica.equals(primary)) {
        key.mac(MacKey.Purpose.ENVELOPE, envelope.digest())
            .copyTo(macs, replica.index() * MacKey.MAC_BYTES);
      }
    });
    return Bytes.of(macs);
  }

  /** Returns whether every connected replica has sent its MAC key. */
  boolean hasAllKeys() {
    return keys.size() == links.size();
  }

  /** Returns whether a replica has made a MAC for a reply. */
  boolean isAuthentic(ToClient.Reply reply, ToClient.ReplyMac mac) {
    MacKey key = keys.get(mac.replica());
    return key != null && key.verify(MacKey.Purpose.REPLY, reply, mac.mac());
  }

  int connectedCount() {
    return links.size();
  }

  boolean isFastQuorumConnected() {
    return links.size() >= cluster.protocol().fastQuorum(cluster.f());
  }

  /**
   * Returns whether enough replicas for a read quorum are connected or still connecting, that is,
   * not known to be unreachable.
   */
  boolean mayGetReadQuorum() {
    return cluster.size() - unreachableReasons.size() >= cluster.protocol().readQuorum(cluster.f());
  }

  boolean allConnectedOrUnreachable() {
    return links.size() + unreachableReasons.size() >= cluster.size();
  }

  boolean isConnected(ReplicaId replica) {
    return links.containsKey(replica);
  }

  void send(ReplicaId replica, ToReplica message) {
    Link link = links.get(replica);
    if (link != null) {
      link.send(message.encode());
    }
  }

  void broadcast(ToReplica message) {
    byte[] encoded = message.encode();
    links.values().forEach(link -> link.send(encoded));
  }

  /**
   * Returns the replicas to name as silent when a call fails: normally those that have not
   * answered. If fewer than a quorum are connected, the connected replicas had no chance to answer,
   * so only the others are named.
   */
  List<ReplicaId> silent(Set<ReplicaId> answered) {
    Set<ReplicaId> notSilent = connectedCount() >= cluster.quorum() ? answered : links.keySet();
    return cluster.replicas().stream()
        .filter(replica -> !notSilent.contains(replica))
        .toList();
  }

  /** Lists replicas for an error message, each with its address and the state of its connection. */
  String describe(List<ReplicaId> silent) {
    return silent.stream()
        .map(replica -> "%s at %s (%s)"
            .formatted(
                replica,
                cluster.member(replica).address(),
                isConnected(replica)
                    ? "connected"
                    : unreachableReasons.getOrDefault(replica, "not connected yet")))
        .collect(Collectors.joining(", "));
  }

  private void attach(ReplicaId replica) {
    send(replica, new ToReplica.Attach(session, replica.equals(replier)));
  }

  private void replaceUnreachableReplier() {
    if (unreachableReasons.containsKey(replier)) {
      chooseReplier(cluster.executors().stream().filter(this::isConnected).toList());
    }
  }
}
