package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.util.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Connections between simulated processes. Like the real transport it connects whoever can be
 * connected, and delivers in order; in bad weather it also loses, repeats and reorders messages.
 * Between processes of different epochs only handovers pass.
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
    void sent(Post post, boolean lost);

    void delivered(Post post);

    void rejected(Party by, Party peer, String reason);
  }

  /** A process on the network. */
  public final class Node {
    private final Party party;
    private final Principal principal;
    private final Receiver receiver;
    private final Predicate<Principal> reaches;
    private final Map<Node, End> ends = new LinkedHashMap<>();
    private int undone;

    /** Takes later epochs. A process without one neither learns of epochs nor tells of them. */
    private @Nullable Consumer<Epochs> onLater;

    private Node(Party party, Receiver receiver, Predicate<Principal> reaches) {
      this.reaches = reaches;
      this.party = party;
      principal = party.principal();
      this.receiver = receiver;
    }

    void follow(Consumer<Epochs> listener) {
      onLater = listener;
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

    /** Visits each replica but the one whose seat it claims, as a {@code Visitor} does. */
    public void visit(Visit visit, Consumer<ReplicaId> atWork) {
      for (Cluster.Member host : party.cluster().members()) {
        if (!host.id().equals(visit.seat()) && reaches.test(host.id())) {
          listener(this, host)
              .filter(target -> target.party.cluster().takesVisits())
              .ifPresent(target -> call(this, target, visit, () -> {
                if (target.party.keys().equals(host.keys())) {
                  atWork.accept(host.id());
                }
              }));
        }
      }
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

  private final List<Node> nodes = new ArrayList<>();
  private final List<String> rejections = new ArrayList<>();
  private final List<Tap> taps = new ArrayList<>();
  private Weather weather = Weather.CALM;
  private Predicate<Post> filter = post -> true;
  private long latencyMicros = 20;
  private long fingerprint;
  private int stateParts;
  private int retireesParts;

  SimNetwork(Scheduler scheduler) {
    this.scheduler = scheduler;

    scheduler.every(CONNECT_MILLIS, () -> true, this::connect);
  }

  Node join(Party party, Receiver receiver) {
    return join(party, receiver, peer -> true);
  }

  /** Adds a process that connects only to some peers, so that twins can share an identity. */
  Node join(Party party, Receiver receiver, Predicate<Principal> reaches) {
    Node node = new Node(party, receiver, reaches);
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
    setPostFilter(
        post -> filter.passes(post.from().principal(), post.to().principal(), post.message()));
  }

  /** Sets a filter that sees the parties' epochs too. */
  public void setPostFilter(Predicate<Post> passes) {
    filter = passes;
  }

  /** Returns why each connection that broke a rule was closed. */
  public List<String> rejections() {
    return rejections;
  }

  /** Returns how many answers of a state transfer were delivered. */
  public int stateParts() {
    return stateParts;
  }

  /** Returns how many such answers came from retirees. */
  int retireesParts() {
    return retireesParts;
  }

  /** Returns a hash of every delivery so far, with its time. */
  public long fingerprint() {
    return fingerprint;
  }

  private void connect() {
    for (Node node : List.copyOf(nodes)) {
      for (Cluster.Member member : node.party.cluster().members()) {
        if (!node.principal.equals(member.id())
            && node.reaches.test(member.id())
            && !dial(node, member)) {
          node.receiver.unreachable(member.id(), "it is down");
        }
      }
    }
  }

  /** Returns whether the two are connected now. */
  private boolean dial(Node node, Cluster.Member member) {
    return listener(node, member)
        .filter(target -> node.ends.containsKey(target) || greet(node, target))
        .isPresent();
  }

  private Optional<Node> listener(Node dialler, Cluster.Member member) {
    Optional<Address> address = Optional.of(member.address());
    for (Node target : nodes) {
      if (target.party.address().equals(address) && target.reaches.test(dialler.principal)) {
        return Optional.of(target);
      }
    }
    return Optional.empty();
  }

  /** The host's word that it is at work passes filters as an empty list of handovers. */
  private void call(Node visitor, Node host, Visit visit, Runnable atWork) {
    long lead = host.party.epochs().number() - visitor.party.epochs().number();
    if (lead > 0) {
      handOver(host, visitor);
    } else if (lead == 0) {
      Runnable arrival = () -> {
        try {
          if (host.receiver.visited(visit)) {
            carry(host, visitor, new Post.Handovers(List.of()).encode(), atWork);
          }
        } catch (MalformedException e) {
          rejections.add(host.principal + " rejected a visitor: " + Text.reason(e));
        }
      };
      if (visit.message().isEmpty()) {
        arrival.run();
      } else {
        carry(visitor, host, visit.message().toByteArray(), arrival);
      }
    }
  }

  /** Carries one message between processes that have no lasting connection. */
  private void carry(Node from, Node to, byte[] message, Runnable arrival) {
    Post post = new Post(from.party, to.party, message);
    if (!isLost(post)) {
      scheduler.after(latencyMicros + scheduler.random().nextInt(weather.delayMicros()), () -> {
        if (nodes.contains(to)) {
          onDelivered(post);
          arrival.run();
        }
      });
    }
  }

  private boolean greet(Node dialler, Node listener) {
    long lead = listener.party.epochs().number() - dialler.party.epochs().number();
    if (lead == 0 && dialler.party.isAdmitted() && listener.principal instanceof ReplicaId) {
      End near = new End(dialler, listener);
      End far = new End(listener, dialler);
      dialler.receiver.opened(near);
      listener.receiver.opened(far);
      return true;
    }
    // A listener finishes a handshake only with a key of some epoch that it knows.
    if (lead != 0 && listener.party.epochs().hasKnown(dialler.party.keys().tls())) {
      handOver(lead > 0 ? listener : dialler, lead > 0 ? dialler : listener);
    }
    return false;
  }

  private void handOver(Node ahead, Node behind) {
    Consumer<Epochs> onLater = behind.onLater;
    if (ahead.onLater == null || onLater == null) {
      return;
    }
    Epochs known = behind.party.epochs();
    byte[] message = new Post.Handovers(ahead.party.epochs().since(known.number())).encode();
    carry(ahead, behind, message, () -> {
      Epochs learnt = known;
      for (Handover handover : Decoder.decode(message, Post.Handovers::read).handovers()) {
        learnt = learnt.then(handover, SimKeys.SCHEME);
      }
      onLater.accept(learnt);
    });
  }

  private boolean isLost(Post post) {
    boolean lost = !filter.test(post) || scheduler.chance(weather.loss());
    taps.forEach(tap -> tap.sent(post, lost));
    return lost;
  }

  private void onDelivered(Post post) {
    fingerprint = 31 * (31 * fingerprint + scheduler.micros()) + Arrays.hashCode(post.message());
    taps.forEach(tap -> tap.delivered(post));
    Principal from = post.from().principal();
    if (post.to().principal() instanceof ReplicaId
        && !(from instanceof ClientId)
        && post.message()[0] == PeerMessage.STATE) {
      stateParts++;
      retireesParts += from instanceof Retired ? 1 : 0;
    }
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
      if (isLost(new Post(owner.party, remote.party, message))) {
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
        taps.forEach(tap -> tap.rejected(owner.party, remote.party, reason));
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
        owner.undone++;
        onDelivered(new Post(remote.party, owner.party, message));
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
