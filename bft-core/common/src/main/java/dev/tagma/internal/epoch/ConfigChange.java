package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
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
import dev.tagma.internal.error.ConfigException;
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
 * The difference between one epoch's configuration and the next. It holds only the addresses that
 * are new, because each host may know the other members by addresses of its own.
 *
 * @param epoch the number of the epoch that this change begins
 * @param members every replica of the new epoch, indexed by replica id
 * @param addedClients the clients that are new, or that have new keys or a new role
 * @param removedClients the clients that are revoked
 * @param authors who made the change. It is empty until the change is executed, and always under
 *     execution version 1
 */
public record ConfigChange(
    long epoch,
    ProtocolKind protocol,
    int f,
    int witnesses,
    ServiceSpec service,
    UsigForm usigForm,
    CheckpointInterval checkpointInterval,
    List<Member> members,
    List<ClusterConfig.Client> addedClients,
    List<ClientId> removedClients,
    ExecutionRules rules,
    ReplicaId firstPrimary,
    Optional<ChangeAuthors> authors)
    implements Encodable {
  /**
   * Every start value is below this bound. It fits in the 18 digits that {@code cluster.yaml}
   * allows for a number, and is far more than a counter ever reaches.
   */
  static final long MAX_START = 1L << 59;

  /**
   * A replica of the new epoch. It is like {@link ClusterConfig.Member}, except that the address is
   * empty if it does not change.
   */
  public record Member(Optional<Address> address, PublicKeys keys, UsigPin usig, long usigStart)
      implements Encodable {
    static Member read(Decoder in) {
      return new Member(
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
  public static ConfigChange between(ClusterConfig old, ClusterConfig next) {
    return of(next, old.members(), old.clients());
  }

  /**
   * Returns the change that creates a configuration from nothing, and so lists all its addresses
   * and clients.
   */
  static ConfigChange fromScratch(ClusterConfig cluster) {
    return of(cluster, List.of(), Map.of());
  }

  private static ConfigChange of(
      ClusterConfig next,
      List<ClusterConfig.Member> oldMembers,
      Map<ClientId, ClusterConfig.Client> oldClients) {
    List<Member> members = new ArrayList<>();
    for (ClusterConfig.Member member : next.members()) {
      int index = members.size();
      boolean keepsAddress =
          index < oldMembers.size() && oldMembers.get(index).address().equals(member.address());
      members.add(new Member(
          keepsAddress ? Optional.empty() : Optional.of(member.address()),
          member.keys(),
          member.usig(),
          member.usigStart()));
    }
    return new ConfigChange(
        next.epoch(),
        next.protocol(),
        next.f(),
        next.witnesses(),
        next.service(),
        next.usigForm(),
        next.checkpointInterval(),
        members,
        next.clientsByName().stream()
            .filter(client -> !client.equals(oldClients.get(client.id())))
            .toList(),
        oldClients.keySet().stream()
            .filter(id -> !next.clients().containsKey(id))
            .sorted(Comparator.comparing(ClientId::name))
            .toList(),
        next.rules(),
        next.firstPrimary(),
        Optional.empty());
  }

  public static ConfigChange read(Decoder in) {
    return readAfterRules(ExecutionRules.read(in), in);
  }

  /** Reads the rest of a change whose first field, the execution rules, has been read. */
  static ConfigChange readAfterRules(ExecutionRules rules, Decoder in) {
    return new ConfigChange(
        in.upTo(Integer.MAX_VALUE),
        in.constant(ProtocolKind.class),
        in.upTo(Limits.FAULTS),
        in.upTo(Limits.REPLICAS),
        ServiceSpec.read(in, rules),
        in.constant(UsigForm.class),
        CheckpointInterval.read(in),
        in.list(Limits.REPLICAS, Member::read),
        in.list(Limits.CLIENTS, each -> ClusterConfig.Client.read(each, rules)),
        in.list(Limits.CLIENTS, ClientId::read),
        rules,
        rules.readFirstPrimary(in),
        rules.hasProposals() ? in.optional(ChangeAuthors::read) : Optional.empty());
  }

  /** Returns this change with the given start values, which are indexed by replica id. */
  public ConfigChange withStartValues(List<Long> startValues) {
    List<Member> updated = new ArrayList<>();
    members.forEach(member -> updated.add(
        new Member(member.address, member.keys, member.usig, startValues.get(updated.size()))));
    return copy(epoch, updated, firstPrimary, authors);
  }

  /** Returns this change with its authors, unless its execution version does not record them. */
  public ConfigChange withAuthors(ChangeAuthors madeBy) {
    return rules.hasProposals() ? copy(epoch, members, firstPrimary, Optional.of(madeBy)) : this;
  }

  /** Returns this change as it was before it was executed. */
  public ConfigChange withoutAuthors() {
    return copy(epoch, members, firstPrimary, Optional.empty());
  }

  /** Returns this change with other values for the fields that admins do not approve. */
  ConfigChange copy(
      long newEpoch,
      List<Member> newMembers,
      ReplicaId newFirstPrimary,
      Optional<ChangeAuthors> newAuthors) {
    return new ConfigChange(
        newEpoch,
        protocol,
        f,
        witnesses,
        service,
        usigForm,
        checkpointInterval,
        newMembers,
        addedClients,
        removedClients,
        rules,
        newFirstPrimary,
        newAuthors);
  }

  /**
   * Returns the next configuration, as yet without its initial checkpoint. Whether the change is
   * accepted does not depend on addresses, so every replica decides alike.
   *
   * <p>The messages of the exceptions become an admin command's result, and so are part of the
   * execution version.
   *
   * @throws ConfigException if this change does not follow the epoch of {@code old}, or the new
   *     configuration could not work
   */
  public ClusterConfig applyTo(ClusterConfig old) {
    ConfigException.require(
        epoch == old.epoch() + 1,
        "this change is to epoch " + (epoch - 1) + ", and the cluster is in epoch " + old.epoch());
    ConfigException.require(
        rules.version() >= old.rules().version(), ExecutionRules.CANNOT_BE_LOWERED);
    ClusterConfig next = build(old.id(), old.members(), old.clients());
    ConfigException.require(
        next.clients().keySet().stream().anyMatch(next::isAdmin),
        "no admin would be left to operate the cluster");
    Map<Object, Principal> before = keyOwners(old);
    keyOwners(next)
        .forEach((key, owner) -> ConfigException.require(
            before.getOrDefault(key, owner).equals(owner),
            owner + " has a key that was another's"));
    return next;
  }

  /**
   * Builds the next configuration from the old members and clients, without the checks of
   * {@link #applyTo} against the old epoch.
   */
  ClusterConfig build(
      Bytes id,
      List<ClusterConfig.Member> oldMembers,
      Map<ClientId, ClusterConfig.Client> oldClients) {
    ConfigException.require(f > 0, "f must be at least 1");
    Map<ClientId, ClusterConfig.Client> clients = new HashMap<>(oldClients);
    applyToClients(clients);
    return new ClusterConfig(
        id,
        epoch,
        protocol,
        f,
        witnesses,
        service,
        usigForm,
        checkpointInterval,
        applyToMembers(oldMembers),
        clients,
        rules,
        firstPrimary,
        Optional.empty());
  }

  List<ClusterConfig.Member> applyToMembers(List<ClusterConfig.Member> oldMembers) {
    List<ClusterConfig.Member> newMembers = new ArrayList<>();
    for (Member member : members) {
      ReplicaId replica = new ReplicaId(newMembers.size());
      Optional<ClusterConfig.Member> old =
          oldMembers.stream().skip(replica.index()).findFirst();
      ConfigException.require(
          !member.usig.key().isEmpty() && member.usigStart < MAX_START,
          replica + "'s counter is not valid");
      newMembers.add(new ClusterConfig.Member(
          replica,
          member
              .address
              .or(() -> old.map(ClusterConfig.Member::address))
              .orElseThrow(() -> new ConfigException(replica + " has no address")),
          member.keys,
          // If the counter is unchanged, keep the old pin, which has this host's own usig-millis.
          old.map(ClusterConfig.Member::usig)
              .filter(pin -> Arrays.equals(pin.encode(), member.usig.encode()))
              .orElse(member.usig),
          member.usigStart));
    }
    return newMembers;
  }

  void applyToClients(Map<ClientId, ClusterConfig.Client> clients) {
    removedClients.forEach(clients::remove);
    addedClients.forEach(client -> clients.put(client.id(), client));
  }

  /**
   * Throws {@link ConfigException} if a key or an address appears twice in a configuration. Only
   * the configuration's author may call this: addresses differ from host to host, so replicas could
   * disagree on the outcome.
   */
  public static void checkDistinct(ClusterConfig cluster) {
    keyOwners(cluster);
    Set<Address> taken = new HashSet<>();
    cluster
        .members()
        .forEach(member -> ConfigException.require(
            taken.add(member.address()),
            member.id() + " has the address " + member.address() + ", which is also another's"));
  }

  /**
   * Maps every signing, TLS and counter key to its owner, and throws {@link ConfigException} if a
   * key appears twice.
   */
  private static Map<Object, Principal> keyOwners(ClusterConfig cluster) {
    Map<Object, Principal> keyOwners = new LinkedHashMap<>();
    BiConsumer<Object, Principal> register = (key, owner) -> ConfigException.require(
        keyOwners.put(key, owner) == null, owner + " has a key that is also another's");
    cluster.keys().forEach((owner, keys) -> {
      register.accept(keys.signing(), owner);
      register.accept(keys.tls(), owner);
    });
    cluster.members().forEach(member -> register.accept(member.usig().key(), member.id()));
    return keyOwners;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(rules).number(epoch).text(protocol.name()).number(f).number(witnesses);
    out.value(service).text(usigForm.name()).value(checkpointInterval).list(members);
    ClusterConfig.Client.writeAll(out, addedClients, rules);
    out.list(removedClients);
    rules.writeFirstPrimary(out, firstPrimary);
    if (rules.hasProposals()) {
      out.optional(authors);
    }
  }
}
