package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.replica.PeerMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/**
 * Connections between simulated processes. Like the real transport it connects whoever can be
 * connected, and delivers in order; in bad weather it also loses, repeats and reorders messages.
 */
public final class SimNetwork {
  private static final long CONNECT_MILLIS = 50;

  /** How the network treats messages: the longest usual delay, and the chance of each fault. */
  public record Weather(int delayMicros, double loss, double repetition, double reordering) {
    public static final Weather CALM = new Weather(500, 0, 0, 0);
  }

  /** Sees each message as it is sent, and says whether it is to go through. */
  public interface Filter {
    Filter ALL = (from, to, message) -> true;

    boolean passes(Principal from, Principal to, byte[] message);
  }

  /** Sees all that happens. */
  public interface Tap {
    void sent(Principal from, Principal to, byte[] message, boolean lost);

    void delivered(Principal from, Principal to, byte[] message);

    void rejected(Principal by, Principal peer, String reason);
  }

  /** A process on the network. */
  public final class Node {
    private final Principal principal;
    private final Receiver receiver;
    private final Predicate<Principal> reaches;
    private final Map<Node, End> ends = new LinkedHashMap<>();
    private int undone;

    private Node(Principal principal, Receiver receiver, Predicate<Principal> reaches) {
      this.reaches = reaches;
      this.principal = principal;
      this.receiver = receiver;
    }

    /** Returns how many messages it has received and not reported done. */
    public int undone() {
      return undone;
    }

    /** Delivers a message now, on each connection from a peer. */
    void inject(Principal from, byte[] message) {
      ends.values().stream()
          .filter(end -> end.peer().equals(from))
          .toList()
          .forEach(end -> end.deliver(message));
    }

    void injectFromAReplica(byte[] message) {
      ends.values().stream()
          .filter(end -> end.peer() instanceof ReplicaId)
          .findFirst()
          .orElseThrow()
          .deliver(message);
    }

    public void leave() {
      nodes.remove(this);
      resetConnections();
    }

    public void resetConnections() {
      List.copyOf(ends.values()).forEach(End::close);
    }
  }

  private final Scheduler scheduler;
  private final List<ReplicaId> replicas;
  private final List<Node> nodes = new ArrayList<>();
  private final List<String> rejections = new ArrayList<>();
  private final List<Tap> taps = new ArrayList<>();
  private Weather weather = Weather.CALM;
  private Filter filter = Filter.ALL;
  private long latencyMicros = 20;
  private long fingerprint;
  private int stateParts;

  SimNetwork(Scheduler scheduler, Cluster cluster) {
    this.scheduler = scheduler;
    replicas = cluster.replicas();
    scheduler.every(CONNECT_MILLIS, () -> true, this::connect);
  }

  public Node join(Principal principal, Receiver receiver) {
    return join(principal, receiver, peer -> true);
  }

  /** Adds a process that connects only to some peers, so that twins can share an identity. */
  Node join(Principal principal, Receiver receiver, Predicate<Principal> reaches) {
    Node node = new Node(principal, receiver, reaches);
    nodes.add(node);
    scheduler.after(0, this::connect);
    return node;
  }

  public void tap(Tap tap) {
    taps.add(tap);
  }

  public void setWeather(Weather weather) {
    this.weather = weather;
  }

  public long latencyMicros() {
    return latencyMicros;
  }

  /** Sets the least time that a message takes. */
  public void setLatency(long micros) {
    latencyMicros = micros;
  }

  public void setFilter(Filter filter) {
    this.filter = filter;
  }

  /** Returns why each connection that broke a rule was closed. */
  public List<String> rejections() {
    return rejections;
  }

  /** Returns how many answers of a state transfer were delivered. */
  public int stateParts() {
    return stateParts;
  }

  /** Returns a hash of every delivery so far, with its time. */
  public long fingerprint() {
    return fingerprint;
  }

  private void connect() {
    for (Node node : List.copyOf(nodes)) {
      for (ReplicaId replica : replicas) {
        if (!node.principal.equals(replica) && node.reaches.test(replica)) {
          connect(node, replica);
        }
      }
    }
  }

  private void connect(Node node, ReplicaId replica) {
    for (Node target : nodes) {
      if (target.principal.equals(replica) && target.reaches.test(node.principal)) {
        if (!node.ends.containsKey(target)) {
          End near = new End(node, target);
          End far = new End(target, node);
          node.receiver.opened(near);
          target.receiver.opened(far);
        }
        return;
      }
    }
    node.receiver.unreachable(replica, "it is down");
  }

  private final class End implements Link {
    private final Node owner;
    private final Node remote;
    private long lastArrival;
    private boolean open = true;

    End(Node owner, Node remote) {
      this.owner = owner;
      this.remote = remote;
      owner.ends.put(remote, this);
    }

    @Override
    public Principal peer() {
      return remote.principal;
    }

    @Override
    public void send(byte[] message) {
      int limit = Limits.FRAME_BYTES;
      Violation.check(
          message.length <= limit,
          Violation.Property.BOUND,
          () -> Limits.excess("a message", message.length, limit));
      if (!open) {
        return;
      }
      boolean lost =
          !filter.passes(owner.principal, peer(), message) || scheduler.chance(weather.loss());
      taps.forEach(tap -> tap.sent(owner.principal, peer(), message, lost));
      if (lost) {
        return;
      }
      End far = requireNonNull(remote.ends.get(owner));
      do {
        scheduler.after(delay(), () -> far.deliver(message));
      } while (scheduler.chance(weather.repetition()));
    }

    @Override
    public void reject(String reason) {
      if (open) {
        rejections.add(owner.principal + " rejected " + peer() + ": " + reason);
        taps.forEach(tap -> tap.rejected(owner.principal, peer(), reason));
        scheduler.after(0, this::close);
      }
    }

    private long delay() {
      long delay = latencyMicros + scheduler.random().nextInt(weather.delayMicros());
      if (scheduler.chance(weather.reordering())) {
        return delay + scheduler.random().nextInt(300_000);
      }
      lastArrival = Math.max(lastArrival, scheduler.micros() + delay);
      return lastArrival - scheduler.micros();
    }

    private void deliver(byte[] message) {
      if (open) {
        fingerprint = 31 * (31 * fingerprint + scheduler.micros()) + Arrays.hashCode(message);
        owner.undone++;
        taps.forEach(tap -> tap.delivered(peer(), owner.principal, message));
        boolean betweenReplicas =
            owner.principal instanceof ReplicaId && peer() instanceof ReplicaId;
        stateParts += betweenReplicas && message[0] == PeerMessage.STATE ? 1 : 0;
        owner.receiver.received(this, message, () -> owner.undone--);
      }
    }

    private void close() {
      if (open) {
        open = false;
        owner.ends.remove(remote);
        End far = remote.ends.get(owner);
        if (far != null) {
          far.close();
        }
        if (nodes.contains(owner)) {
          owner.receiver.closed(this);
        }
      }
    }
  }
}
