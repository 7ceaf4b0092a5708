package dev.tagma.internal.sim.network;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.text.Text;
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
 * The network between simulated processes. Like the real transport, it keeps every process
 * connected to all replicas that it can reach, and delivers each connection's messages in order.
 * Under bad {@link Conditions} it also loses, repeats and reorders messages. Only epoch
 * certificates pass between processes of different epochs.
 */
public final class SimNetwork {
  private static final long CONNECT_MILLIS = 50;

  /**
   * How the network treats messages.
   *
   * @param delayMicros the upper bound of the random delay that is added to the network's latency
   * @param loss the probability that a message is lost
   * @param repetition the probability that a message is delivered once more
   * @param reordering the probability that a message is held up for up to 300 ms, so that later
   *     ones overtake it
   */
  public record Conditions(int delayMicros, double loss, double repetition, double reordering) {
    public static final Conditions HEALTHY = new Conditions(500, 0, 0, 0);
  }

  /** Decides for each message, as it is sent, whether it is delivered or dropped. */
  public interface Filter {
    Filter ALL = (from, to, message) -> true;

    boolean passes(Principal from, Principal to, byte[] message);
  }

  /**
   * An observer of every message that is sent or delivered, and of every connection that is closed
   * for breaking a rule.
   */
  public interface Tap {
    void sent(Packet packet, boolean lost);

    void delivered(Packet packet);

    void rejected(SimEndpoint by, SimEndpoint peer, String reason);
  }

  /** A process's attachment to the network, which holds its connections. */
  public final class Node {
    private final SimEndpoint endpoint;
    private final Principal principal;
    private final Receiver receiver;
    /** Selects the peers with which this process may have a connection. */
    private final Predicate<Principal> reaches;

    private final Map<Node, ConnectionEnd> ends = new LinkedHashMap<>();
    private int unprocessed;

    /**
     * Receives the later epochs that this process learns of. If it is null, the process neither
     * receives nor sends epoch certificates.
     */
    private @Nullable Consumer<EpochChain> epochListener;

    private Node(SimEndpoint endpoint, Receiver receiver, Predicate<Principal> reaches) {
      this.reaches = reaches;
      this.endpoint = endpoint;
      principal = endpoint.principal();
      this.receiver = receiver;
    }

    public void setEpochListener(Consumer<EpochChain> listener) {
      epochListener = listener;
    }

    /** Returns how many received messages still hold their memory permits. */
    public int unprocessed() {
      return unprocessed;
    }

    /**
     * Delivers a message to this process at once, on each of its connections with the given peer.
     */
    public void inject(Principal from, byte[] message) {
      ends.values().stream()
          .filter(end -> end.peer().equals(from))
          .toList()
          .forEach(end -> end.deliver(message));
    }

    public void injectFromAReplica(byte[] message) {
      ends.values().stream()
          .filter(end -> end.peer() instanceof ReplicaId)
          .findFirst()
          .orElseThrow()
          .deliver(message);
    }

    /**
     * Sends a rekey request to every replica except the one that the request claims to come from,
     * as a real {@code RekeyClient} does.
     *
     * @param onWorkingMember is called for each replica which answers that it takes part in
     *     ordering in this process's epoch, and so acts on such requests
     */
    public void sendRekeyRequest(RekeyRequest request, Consumer<ReplicaId> onWorkingMember) {
      for (ClusterConfig.Member peer : endpoint.cluster().members()) {
        if (!peer.id().equals(request.replica()) && reaches.test(peer.id())) {
          listener(this, peer)
              .filter(target -> target.endpoint.cluster().allowsRekeyConnections())
              .ifPresent(target -> deliverRekeyRequest(this, target, request, () -> {
                if (target.endpoint.keys().equals(peer.keys())) {
                  onWorkingMember.accept(peer.id());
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
      List.copyOf(ends.values()).forEach(ConnectionEnd::close);
    }
  }

  private final Scheduler scheduler;

  private final List<Node> nodes = new ArrayList<>();
  private final List<String> rejections = new ArrayList<>();
  private final List<Tap> taps = new ArrayList<>();
  private Conditions conditions = Conditions.HEALTHY;
  private Predicate<Packet> filter = packet -> true;
  private long latencyMicros = 20;
  private long fingerprint;
  private int stateParts;
  private int statePartsFromRetiring;

  public SimNetwork(Scheduler scheduler) {
    this.scheduler = scheduler;

    scheduler.every(CONNECT_MILLIS, () -> true, this::connect);
  }

  public Node join(SimEndpoint endpoint, Receiver receiver) {
    return join(endpoint, receiver, peer -> true);
  }

  /**
   * Adds a process that connects only to the peers that {@code reaches} accepts. This lets the
   * twins of a Byzantine replica share one identity and divide the peers between them.
   */
  public Node join(SimEndpoint endpoint, Receiver receiver, Predicate<Principal> reaches) {
    Node node = new Node(endpoint, receiver, reaches);
    nodes.add(node);
    scheduler.after(0, this::connect);
    return node;
  }

  public void tap(Tap tap) {
    taps.add(tap);
  }

  public void setConditions(Conditions conditions) {
    this.conditions = conditions;
  }

  public long latencyMicros() {
    return latencyMicros;
  }

  /** Sets the minimum time that a message takes to arrive. */
  public void setLatency(long micros) {
    latencyMicros = micros;
  }

  public void setFilter(Filter filter) {
    setPacketFilter(packet ->
        filter.passes(packet.from().principal(), packet.to().principal(), packet.message()));
  }

  /**
   * Sets a filter that sees whole packets, and so also the epochs of the sender and the receiver.
   * It replaces any other filter.
   */
  public void setPacketFilter(Predicate<Packet> passes) {
    filter = passes;
  }

  /** Returns the reason for each connection that was closed because a peer broke a rule. */
  public List<String> rejections() {
    return rejections;
  }

  /** Returns how many parts of state transfers have been delivered. */
  public int stateParts() {
    return stateParts;
  }

  /** Returns how many of the delivered parts of state transfers came from retiring replicas. */
  public int statePartsFromRetiring() {
    return statePartsFromRetiring;
  }

  /** Returns a hash of every message delivered so far, and of its time of delivery. */
  public long fingerprint() {
    return fingerprint;
  }

  private void connect() {
    for (Node node : List.copyOf(nodes)) {
      for (ClusterConfig.Member member : node.endpoint.cluster().members()) {
        if (!node.principal.equals(member.id())
            && node.reaches.test(member.id())
            && !dial(node, member)) {
          node.receiver.unreachable(member.id(), "it is down");
        }
      }
    }
  }

  /**
   * Connects a process to a member if that is possible, and returns whether the two are connected
   * now.
   */
  private boolean dial(Node node, ClusterConfig.Member member) {
    return listener(node, member)
        .filter(target -> node.ends.containsKey(target) || handshake(node, target))
        .isPresent();
  }

  /**
   * Returns the process that listens at a member's address and accepts this dialler, if there is
   * one.
   */
  private Optional<Node> listener(Node dialler, ClusterConfig.Member member) {
    Optional<Address> address = Optional.of(member.address());
    for (Node target : nodes) {
      if (target.endpoint.address().equals(address) && target.reaches.test(dialler.principal)) {
        return Optional.of(target);
      }
    }
    return Optional.empty();
  }

  /**
   * Simulates one rekey connection. A replica in a later epoch answers with the epoch certificates
   * that the sender lacks. A working member of the same epoch acknowledges the request, which
   * filters and taps see as an empty list of epoch certificates.
   */
  private void deliverRekeyRequest(
      Node sender, Node peer, RekeyRequest request, Runnable onWorkingMember) {
    long epochsAhead =
        peer.endpoint.epochs().number() - sender.endpoint.epochs().number();
    if (epochsAhead > 0) {
      sendEpochCertificates(peer, sender);
    } else if (epochsAhead == 0) {
      Runnable arrival = () -> {
        try {
          if (peer.receiver.rekeyRequested(request)) {
            sendOnce(
                peer, sender, new Packet.EpochCertificates(List.of()).encode(), onWorkingMember);
          }
        } catch (MalformedException e) {
          rejections.add(peer.principal + " rejected a rekey client: " + Text.reason(e));
        }
      };
      if (request.message().isEmpty()) {
        arrival.run();
      } else {
        sendOnce(sender, peer, request.message().toByteArray(), arrival);
      }
    }
  }

  /**
   * Sends one message between processes that have no lasting connection, and runs {@code arrival}
   * if it is delivered.
   */
  private void sendOnce(Node from, Node to, byte[] message, Runnable arrival) {
    Packet packet = new Packet(from.endpoint, to.endpoint, message);
    if (!isLost(packet)) {
      scheduler.after(latencyMicros + scheduler.random().nextInt(conditions.delayMicros()), () -> {
        if (nodes.contains(to)) {
          onDelivered(packet);
          arrival.run();
        }
      });
    }
  }

  /**
   * Opens a connection if both processes are in the same epoch and the dialler has the right keys,
   * and returns whether it did. If their epochs differ, the process that is ahead sends its epoch
   * certificates instead.
   */
  private boolean handshake(Node dialler, Node listener) {
    long epochsAhead =
        listener.endpoint.epochs().number() - dialler.endpoint.epochs().number();
    if (epochsAhead == 0
        && dialler.endpoint.isAdmitted()
        && listener.principal instanceof ReplicaId) {
      ConnectionEnd near = new ConnectionEnd(dialler, listener);
      ConnectionEnd far = new ConnectionEnd(listener, dialler);
      dialler.receiver.opened(near);
      listener.receiver.opened(far);
      return true;
    }
    // A listener completes a TLS handshake only if some epoch that it knows names the dialler's
    // key.
    if (epochsAhead != 0
        && listener.endpoint.epochs().hasKnownTlsKey(dialler.endpoint.keys().tls())) {
      sendEpochCertificates(
          epochsAhead > 0 ? listener : dialler, epochsAhead > 0 ? dialler : listener);
    }
    return false;
  }

  private void sendEpochCertificates(Node ahead, Node behind) {
    Consumer<EpochChain> epochListener = behind.epochListener;
    if (ahead.epochListener == null || epochListener == null) {
      return;
    }
    EpochChain known = behind.endpoint.epochs();
    byte[] message = new Packet.EpochCertificates(
            ahead.endpoint.epochs().certificatesSince(known.number()))
        .encode();
    sendOnce(ahead, behind, message, () -> {
      EpochChain learnt = known;
      for (EpochCertificate certificate :
          Decoder.decode(message, Packet.EpochCertificates::read).certificates()) {
        learnt = learnt.append(certificate, SimKeys.SCHEME);
      }
      epochListener.accept(learnt);
    });
  }

  private boolean isLost(Packet packet) {
    boolean lost = !filter.test(packet) || scheduler.chance(conditions.loss());
    taps.forEach(tap -> tap.sent(packet, lost));
    return lost;
  }

  private void onDelivered(Packet packet) {
    fingerprint = 31 * (31 * fingerprint + scheduler.micros()) + Arrays.hashCode(packet.message());
    taps.forEach(tap -> tap.delivered(packet));
    Principal from = packet.from().principal();
    if (packet.to().principal() instanceof ReplicaId
        && !(from instanceof ClientId)
        && packet.message()[0] == PeerMessage.STATE) {
      stateParts++;
      statePartsFromRetiring += from instanceof RetiredReplicaId ? 1 : 0;
    }
  }

  /** One process's end of a connection. */
  private final class ConnectionEnd implements Link {
    private final Node owner;
    private final Node remote;
    /**
     * When the last message that was sent in order arrives. Later messages must not arrive before
     * it.
     */
    private long lastArrival;

    private boolean open = true;

    ConnectionEnd(Node owner, Node remote) {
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
      ViolationError.check(
          message.length <= limit,
          ViolationError.Property.BOUND,
          () -> Limits.overLimitMessage("a message", message.length, limit));
      if (!open) {
        return;
      }
      if (isLost(new Packet(owner.endpoint, remote.endpoint, message))) {
        return;
      }
      ConnectionEnd far = requireNonNull(remote.ends.get(owner));
      do {
        scheduler.after(delay(), () -> far.deliver(message));
      } while (scheduler.chance(conditions.repetition()));
    }

    @Override
    public void reject(String reason) {
      if (open) {
        rejections.add(owner.principal + " rejected " + peer() + ": " + reason);
        taps.forEach(tap -> tap.rejected(owner.endpoint, remote.endpoint, reason));
        scheduler.after(0, this::close);
      }
    }

    private long delay() {
      long delay = latencyMicros + scheduler.random().nextInt(conditions.delayMicros());
      if (scheduler.chance(conditions.reordering())) {
        return delay + scheduler.random().nextInt(300_000);
      }
      lastArrival = Math.max(lastArrival, scheduler.micros() + delay);
      return lastArrival - scheduler.micros();
    }

    private void deliver(byte[] message) {
      if (open) {
        owner.unprocessed++;
        onDelivered(new Packet(remote.endpoint, owner.endpoint, message));
        owner.receiver.received(this, message, () -> owner.unprocessed--);
      }
    }

    private void close() {
      if (open) {
        open = false;
        owner.ends.remove(remote);
        ConnectionEnd far = remote.ends.get(owner);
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
