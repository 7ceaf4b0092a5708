package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.yaml.ConfigException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;

/**
 * How an epoch's configuration follows from the one before. It names only the addresses that are
 * new, since each host may know the others by addresses of its own.
 *
 * @param epoch the one that it begins
 * @param added clients that are new, or have new keys or a new role
 */
public record Change(
    long epoch,
    ProtocolKind protocol,
    int f,
    int witnesses,
    ServiceSpec service,
    UsigForm usigForm,
    Cadence cadence,
    List<Seat> seats,
    List<Cluster.Client> added,
    List<ClientId> removed,
    ExecutionRules rules,
    ReplicaId firstPrimary)
    implements Encodable {
  /** What a configuration file can hold, and far more than a counter reaches. */
  static final long MAX_START = 1L << 59;

  /** A replica of the new epoch. See {@link Cluster.Member}. */
  public record Seat(Optional<Address> address, PublicKeys keys, UsigPin usig, long usigStart)
      implements Encodable {
    static Seat read(Decoder in) {
      return new Seat(
          in.optional(Address::read),
          PublicKeys.read(in),
          new UsigPin(
              in.constant(UsigBackend.class),
              in.bytes(UsigPin.MAX_KEY_BYTES),
              in.upTo(UsigPin.MAX_MILLIS)),
          in.number());
    }

    @Override
    public void writeTo(Encoder out) {
      out.optional(address).value(keys).value(usig).number(usig.millis()).number(usigStart);
    }
  }

  /** Returns the change that leads from one configuration to another. */
  public static Change between(Cluster old, Cluster next) {
    return of(next, old.members(), old.clients());
  }

  /** Returns the change that makes a configuration from nothing. */
  static Change making(Cluster cluster) {
    return of(cluster, List.of(), Map.of());
  }

  private static Change of(
      Cluster next, List<Cluster.Member> members, Map<ClientId, Cluster.Client> clients) {
    List<Seat> seats = new ArrayList<>();
    for (Cluster.Member member : next.members()) {
      int index = seats.size();
      boolean stays =
          index < members.size() && members.get(index).address().equals(member.address());
      seats.add(new Seat(
          stays ? Optional.empty() : Optional.of(member.address()),
          member.keys(),
          member.usig(),
          member.usigStart()));
    }
    return new Change(
        next.epoch(),
        next.protocol(),
        next.f(),
        next.witnesses(),
        next.service(),
        next.usigForm(),
        next.cadence(),
        seats,
        next.clientsByName().stream()
            .filter(client -> !client.equals(clients.get(client.id())))
            .toList(),
        clients.keySet().stream()
            .filter(id -> !next.clients().containsKey(id))
            .sorted(Comparator.comparing(ClientId::name))
            .toList(),
        next.rules(),
        next.firstPrimary());
  }

  public static Change read(Decoder in) {
    ExecutionRules rules = ExecutionRules.read(in);
    return new Change(
        in.upTo(Integer.MAX_VALUE),
        in.constant(ProtocolKind.class),
        in.upTo(Limits.FAULTS),
        in.upTo(Limits.REPLICAS),
        ServiceSpec.read(in),
        in.constant(UsigForm.class),
        Cadence.read(in),
        in.list(Limits.REPLICAS, Seat::read),
        in.list(Limits.CLIENTS, Cluster.Client::read),
        in.list(Limits.CLIENTS, ClientId::read),
        rules,
        rules.readFirstPrimary(in));
  }

  /** Returns it with a counter value for each replica, after which its stream is to begin. */
  public Change startingAt(List<Long> counters) {
    List<Seat> started = new ArrayList<>();
    seats.forEach(seat ->
        started.add(new Seat(seat.address, seat.keys, seat.usig, counters.get(started.size()))));
    return new Change(
        epoch,
        protocol,
        f,
        witnesses,
        service,
        usigForm,
        cadence,
        started,
        added,
        removed,
        rules,
        firstPrimary);
  }

  /**
   * Returns the next configuration, whose origin is not known yet. Every replica judges a change
   * alike, whatever addresses it has.
   *
   * @throws ConfigException if it does not follow this one, or could not work
   */
  public Cluster applyTo(Cluster old) {
    ConfigException.require(
        epoch == old.epoch() + 1,
        "this change is to epoch " + (epoch - 1) + ", and the cluster is in epoch " + old.epoch());
    ConfigException.require(
        rules.version() >= old.rules().version(), "the execution version cannot be lowered");
    Cluster next = build(old.id(), old.members(), old.clients());
    ConfigException.require(
        next.clients().keySet().stream().anyMatch(next::isAdmin),
        "no admin would be left to operate the cluster");
    Map<Object, Principal> before = owners(old);
    owners(next)
        .forEach((key, owner) -> ConfigException.require(
            before.getOrDefault(key, owner).equals(owner),
            owner + " has a key that was another's"));
    return next;
  }

  Cluster build(
      Bytes id, List<Cluster.Member> oldMembers, Map<ClientId, Cluster.Client> oldClients) {
    ConfigException.require(f > 0, "f must be at least 1");
    Map<ClientId, Cluster.Client> clients = new HashMap<>(oldClients);
    update(clients);
    return new Cluster(
        id,
        epoch,
        protocol,
        f,
        witnesses,
        service,
        usigForm,
        cadence,
        members(oldMembers),
        clients,
        rules,
        firstPrimary,
        Optional.empty());
  }

  List<Cluster.Member> members(List<Cluster.Member> oldMembers) {
    List<Cluster.Member> members = new ArrayList<>();
    for (Seat seat : seats) {
      ReplicaId replica = new ReplicaId(members.size());
      Optional<Cluster.Member> old = oldMembers.stream().skip(replica.index()).findFirst();
      ConfigException.require(
          !seat.usig.key().isEmpty() && seat.usigStart < MAX_START,
          replica + "'s counter is not valid");
      members.add(new Cluster.Member(
          replica,
          seat.address
              .or(() -> old.map(Cluster.Member::address))
              .orElseThrow(() -> new ConfigException(replica + " has no address")),
          seat.keys,
          // The old one has this host's own advice on its speed.
          old.map(Cluster.Member::usig)
              .filter(pin -> Arrays.equals(pin.encode(), seat.usig.encode()))
              .orElse(seat.usig),
          seat.usigStart));
    }
    return members;
  }

  void update(Map<ClientId, Cluster.Client> clients) {
    removed.forEach(clients::remove);
    added.forEach(client -> clients.put(client.id(), client));
  }

  /**
   * Refuses a configuration in which two have one key, or one address. Only its author may ask
   * this, since addresses differ from host to host.
   */
  public static void checkDistinct(Cluster cluster) {
    owners(cluster);
    Set<Address> taken = new HashSet<>();
    cluster
        .members()
        .forEach(member -> ConfigException.require(
            taken.add(member.address()),
            member.id() + " has the address " + member.address() + ", which is also another's"));
  }

  private static Map<Object, Principal> owners(Cluster cluster) {
    Map<Object, Principal> owners = new LinkedHashMap<>();
    BiConsumer<Object, Principal> claim = (key, owner) -> ConfigException.require(
        owners.put(key, owner) == null, owner + " has a key that is also another's");
    cluster.keys().forEach((owner, keys) -> {
      claim.accept(keys.signing(), owner);
      claim.accept(keys.tls(), owner);
    });
    cluster.members().forEach(member -> claim.accept(member.usig().key(), member.id()));
    return owners;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(rules).number(epoch).text(protocol.name()).number(f).number(witnesses);
    out.value(service)
        .text(usigForm.name())
        .value(cadence)
        .list(seats)
        .list(added)
        .list(removed);
    rules.writeFirstPrimary(out, firstPrimary);
  }
}
