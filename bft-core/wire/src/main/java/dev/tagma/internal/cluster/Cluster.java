package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A cluster's public configuration in one epoch. Its encoding is what the replicas must agree on,
 * so it leaves out the addresses, which may differ from host to host.
 *
 * @param witnesses how many replicas, the last ones, order but do not execute
 * @param firstPrimary the primary of view 0
 * @param origin the checkpoint that the epoch starts from, unless it starts with an empty state.
 *     That checkpoint's state holds this encoding, which therefore leaves it out too
 */
public record Cluster(
    Bytes id,
    long epoch,
    ProtocolKind protocol,
    int f,
    int witnesses,
    ServiceSpec service,
    UsigForm usigForm,
    Cadence cadence,
    List<Member> members,
    Map<ClientId, Client> clients,
    ExecutionRules rules,
    ReplicaId firstPrimary,
    Optional<Snapshot> origin)
    implements Encodable {
  public static final int ID_BYTES = 16;

  /**
   * A replica.
   *
   * @param usigStart the counter value after which its stream begins in this epoch
   */
  public record Member(ReplicaId id, Address address, PublicKeys keys, UsigPin usig, long usigStart)
      implements Encodable {
    /** Makes one whose counter is new. */
    public Member(ReplicaId id, Address address, PublicKeys keys, UsigPin usig) {
      this(id, address, keys, usig, 0);
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(keys).value(usig).number(usigStart);
    }
  }

  /** A client identity. */
  public record Client(ClientId id, Caller.Role role, PublicKeys keys) implements Encodable {
    public static Client read(Decoder in) {
      return new Client(ClientId.read(in), in.constant(Caller.Role.class), PublicKeys.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(id).text(role.name()).value(keys);
    }
  }

  public Cluster {
    protocol.checkReplicas(f, members.size());
    protocol.checkWitnesses(f, witnesses);
    protocol.checkCadence(f, cadence);
    rules.budget().check();
    ConfigException.require(
        firstPrimary.index() < (rules.namesFirstPrimary() ? members.size() : 1),
        firstPrimary + " cannot be the first primary");
    usigForm.check(members.stream().map(member -> member.usig().backend()).toList());
    ConfigException.require(
        clients.size() <= Limits.CLIENTS, "a cluster has at most " + Limits.CLIENTS + " clients");
    ConfigException.require(
        clients.keySet().stream().allMatch(client -> client.replica().isEmpty()),
        "a client has a replica's name");
    members = List.copyOf(members);
    clients = Map.copyOf(clients);
  }

  /** Returns the last slot before this epoch. */
  public long startSlot() {
    return origin.map(Snapshot::slot).orElse(0L);
  }

  /** Returns the hash of the history up to {@link #startSlot}. */
  public Digest startHistory() {
    return origin.map(Snapshot::history).orElseGet(this::digest);
  }

  public Cluster startingFrom(Snapshot checkpoint) {
    return new Cluster(
        id,
        epoch,
        protocol,
        f,
        witnesses,
        service,
        usigForm,
        cadence,
        members,
        clients,
        rules,
        firstPrimary,
        Optional.of(checkpoint));
  }

  /** Returns whether a replica has the counter that it had in an earlier epoch. */
  public boolean hasSameCounter(ReplicaId replica, Cluster earlier) {
    return replica.index() < Math.min(size(), earlier.size())
        && member(replica).usig().key().equals(earlier.member(replica).usig().key());
  }

  /** Returns whether a replica's stream goes on from the one that it had in an earlier epoch. */
  public boolean continuesStream(ReplicaId replica, Cluster earlier) {
    return protocol.needsUsig() && earlier.protocol.needsUsig() && hasSameCounter(replica, earlier);
  }

  public boolean isAdmin(Principal principal) {
    Client client = clients.get(principal);
    return client != null && client.role() == Caller.Role.ADMIN;
  }

  public int size() {
    return members.size();
  }

  public List<ReplicaId> replicas() {
    return members.stream().map(Member::id).toList();
  }

  /** Returns how many replicas one can always wait for. */
  public int quorum() {
    return size() - f;
  }

  /**
   * Returns how long its slowest trusted counter takes for a UI, which every wait must allow for.
   */
  public int usigMillis() {
    return protocol.needsUsig()
        ? members.stream().mapToInt(member -> member.usig().millis()).max().orElseThrow()
        : 0;
  }

  /** Returns whether a replica must ask its daemon in order to check a UI. */
  public boolean checksUisRemotely() {
    return protocol.needsUsig()
        && usigForm == UsigForm.HMAC
        && members.stream().anyMatch(member -> member.usig().backend() != UsigBackend.NONSECURE);
  }

  /** Returns whether slots are settled only when someone needs that. */
  public boolean speculates() {
    return protocol.speculates();
  }

  /** Returns whether each replica's messages form a stream that its counter numbers. */
  public boolean hasStreams() {
    return protocol.needsUsig();
  }

  /**
   * Returns whether a replica's UI alone proves who asks for its seat. A nonsecure counter's key is
   * its intruder's too. And whoever reads a shared key could ask for every seat, which only a
   * protocol that rests on that key anyway can accept.
   */
  public boolean takesVisitsOf(ReplicaId replica) {
    return replica.index() < size()
        && member(replica).usig().backend() != UsigBackend.NONSECURE
        && (usigForm == UsigForm.SIGNATURE || hasStreams());
  }

  public boolean takesVisits() {
    return replicas().stream().anyMatch(this::takesVisitsOf);
  }

  public boolean isWitness(ReplicaId replica) {
    return replica.index() >= size() - witnesses;
  }

  /** Returns the replicas that run the service and store its state. */
  public List<ReplicaId> executors() {
    return replicas().subList(0, size() - witnesses);
  }

  public Member member(ReplicaId replica) {
    return members.get(replica.index());
  }

  public ReplicaId primary(long view) {
    int leaders = rules.letsWitnessesLead() ? size() : size() - witnesses;
    return members.get((int) ((firstPrimary.index() + view) % leaders)).id();
  }

  /** Returns a principal's keys, or null if it is not of this cluster. */
  public @Nullable PublicKeys keysOf(Principal principal) {
    if (principal instanceof ReplicaId replica) {
      return replica.index() < size() ? member(replica).keys() : null;
    }
    Client client = clients.get(principal);
    if (client == null && principal instanceof ClientId name) {
      return name.replica().map(this::keysOf).orElse(null);
    }
    return client == null ? null : client.keys();
  }

  public List<Client> clientsByName() {
    return clients.values().stream()
        .sorted(Comparator.comparing(client -> client.id().name()))
        .toList();
  }

  /** Returns every principal's keys: replicas first, then clients. */
  public Map<Principal, PublicKeys> keys() {
    Map<Principal, PublicKeys> keys = new LinkedHashMap<>();
    members.forEach(member -> keys.put(member.id(), member.keys()));
    clientsByName().forEach(client -> keys.put(client.id(), client.keys()));
    return keys;
  }

  /**
   * Returns whether an encoded configuration is another cluster's, or differs in the same epoch.
   */
  public boolean contradicts(Bytes encoded) {
    Decoder in = new Decoder(encoded.toByteArray());
    ExecutionRules.read(in);
    return !in.raw(ID_BYTES).equals(id)
        || (in.number() == epoch && !encoded.equals(Bytes.of(encode())));
  }

  public Digest digest() {
    return Digest.of(encode());
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(rules).raw(id).number(epoch).text(protocol.name()).number(f).number(witnesses);
    out.value(service).text(usigForm.name()).value(cadence).list(members).list(clientsByName());
    rules.writeFirstPrimary(out, firstPrimary);
  }
}
