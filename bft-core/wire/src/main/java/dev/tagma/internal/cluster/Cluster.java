package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A cluster's public configuration in one epoch. Its encoding is what the replicas must agree on,
 * so it leaves out the addresses, which may differ from host to host.
 *
 * @param witnesses how many replicas, the last ones, order but do not execute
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
    Map<ClientId, Client> clients)
    implements Encodable {
  public static final int ID_BYTES = 16;

  /** The version of the rules by which replicas execute batches and hash their state. */
  private static final int EXECUTION_VERSION = 1;

  /** A replica. */
  public record Member(ReplicaId id, Address address, PublicKeys keys, UsigPin usig)
      implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(keys).value(usig);
    }
  }

  /** A client identity. */
  public record Client(ClientId id, Caller.Role role, PublicKeys keys) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(id).text(role.name()).value(keys);
    }
  }

  public Cluster {
    protocol.checkReplicas(f, members.size());
    protocol.checkWitnesses(f, witnesses);
    usigForm.check(members.stream().map(member -> member.usig().backend()).toList());
    members = List.copyOf(members);
    clients = Map.copyOf(clients);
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
    return members.get((int) (view % size())).id();
  }

  /** Returns a principal's keys, or null if it is not of this cluster. */
  public @Nullable PublicKeys keysOf(Principal principal) {
    if (principal instanceof ReplicaId replica) {
      return replica.index() < size() ? member(replica).keys() : null;
    }
    Client client = clients.get(principal);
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

  public Digest digest() {
    return Digest.of(encode());
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(EXECUTION_VERSION)
        .raw(id)
        .number(epoch)
        .text(protocol.name())
        .number(f)
        .number(witnesses);
    out.value(service).text(usigForm.name()).value(cadence).list(members).list(clientsByName());
  }
}
