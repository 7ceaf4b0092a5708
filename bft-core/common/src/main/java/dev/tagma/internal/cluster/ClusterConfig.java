package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The public configuration of a cluster in one epoch, as in {@code cluster.yaml}.
 *
 * <p>All replicas must agree on its encoding. The encoding therefore leaves out the members'
 * addresses and their counters' speeds, which may differ from host to host.
 *
 * @param id a random value that identifies the cluster in all its epochs
 * @param witnesses how many replicas order but do not execute. They are the replicas with the
 *     highest ids
 * @param members the replicas, indexed by replica id
 * @param firstPrimary the primary of view 0
 * @param initialCheckpoint the checkpoint that the epoch starts from, or empty if it starts with an
 *     empty state. The encoding leaves it out, because that checkpoint's state itself contains the
 *     encoding
 */
public record ClusterConfig(
    Bytes id,
    long epoch,
    ProtocolKind protocol,
    int f,
    int witnesses,
    ServiceSpec service,
    UsigForm usigForm,
    CheckpointInterval checkpointInterval,
    List<Member> members,
    Map<ClientId, Client> clients,
    ExecutionRules rules,
    ReplicaId firstPrimary,
    Optional<CheckpointId> initialCheckpoint)
    implements Encodable {
  public static final int ID_BYTES = 16;

  /**
   * One replica's entry in the configuration.
   *
   * @param usigStart the replica's start value: the counter value after which its stream begins in
   *     this epoch
   */
  public record Member(ReplicaId id, Address address, PublicKeys keys, UsigPin usig, long usigStart)
      implements Encodable {
    /** Creates a member with the start value 0, as for a new counter. */
    public Member(ReplicaId id, Address address, PublicKeys keys, UsigPin usig) {
      this(id, address, keys, usig, 0);
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(keys).value(usig).number(usigStart);
    }
  }

  /**
   * One client's entry in the configuration.
   *
   * @param keyPrefixes the prefixes of the keys that the client may reach in the key-value store,
   *     in ascending order, or an empty list if none are set
   */
  public record Client(ClientId id, Caller.Role role, PublicKeys keys, List<Bytes> keyPrefixes) {
    /** The characters that a prefix cannot have, since they do not stay text in a YAML file. */
    private static final Pattern UNPRINTABLE =
        Pattern.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028\\u2029\\ufeff\\ufffd-\\uffff]");

    public Client {
      keyPrefixes = keyPrefixes.stream().distinct().sorted().toList();
      ConfigException.require(
          keyPrefixes.size() <= Limits.KEY_PREFIXES,
          id + " has more than " + Limits.KEY_PREFIXES + " key prefixes");
      for (Bytes prefix : keyPrefixes) {
        ConfigException.require(
            prefix.size() <= Limits.KEY_PREFIX_BYTES
                && !UNPRINTABLE.matcher(prefix.toUtf8()).find(),
            "a key prefix is text of at most " + Limits.KEY_PREFIX_BYTES
                + " bytes, without control characters");
      }
    }

    /** Creates a client without key prefixes. */
    public Client(ClientId id, Caller.Role role, PublicKeys keys) {
      this(id, role, keys, List.of());
    }

    /** Reads a client in the format of an execution version. */
    public static Client read(Decoder in, ExecutionRules rules) {
      ClientId id = ClientId.read(in);
      if (!rules.hasLimitedClients()) {
        Caller.Role role = in.constant(Caller.Role.class, known -> known != Caller.Role.BACKUP);
        return new Client(id, role, PublicKeys.read(in));
      }
      Caller.Role role = in.constant(Caller.Role.class);
      PublicKeys keys = PublicKeys.read(in);
      List<Bytes> prefixes =
          in.list(Limits.KEY_PREFIXES, each -> each.bytes(Limits.KEY_PREFIX_BYTES));
      try {
        Client client = new Client(id, role, keys, prefixes);
        MalformedException.require(
            client.keyPrefixes.equals(prefixes), "key prefixes are out of order");
        return client;
      } catch (ConfigException e) {
        throw new MalformedException(String.valueOf(e.getMessage()));
      }
    }

    /** Writes a list of clients in the format of an execution version. */
    public static void writeAll(Encoder out, List<Client> clients, ExecutionRules rules) {
      out.number(clients.size());
      for (Client client : clients) {
        out.value(client.id).text(client.role.name()).value(client.keys);
        if (rules.hasLimitedClients()) {
          out.number(client.keyPrefixes.size());
          client.keyPrefixes.forEach(out::bytes);
        }
      }
    }

    public Client withKeys(PublicKeys newKeys) {
      return new Client(id, role, newKeys, keyPrefixes);
    }
  }

  public ClusterConfig {
    protocol.checkReplicas(f, members.size());
    protocol.checkWitnesses(f, witnesses);
    protocol.checkCheckpointInterval(f, checkpointInterval);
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
    checkClients(clients.values(), rules);
    members = List.copyOf(members);
    clients = Map.copyOf(clients);
  }

  private static void checkClients(Collection<Client> clients, ExecutionRules rules) {
    long admins =
        clients.stream().filter(client -> client.role() == Caller.Role.ADMIN).count();
    int threshold = rules.approvals().threshold().orElse(1);
    ConfigException.require(
        threshold == 1 || threshold <= admins,
        "%s approvals cannot come from %s admins; set a lower threshold with --approvals"
            .formatted(threshold, admins));
    if (clients.stream().anyMatch(client -> client.role() == Caller.Role.BACKUP)) {
      rules.requireVersion2("clients with the role backup");
    }
    long prefixBytes = clients.stream()
        .flatMap(client -> client.keyPrefixes().stream())
        .mapToLong(prefix -> prefix.size() + Limits.KEY_PREFIX_OVERHEAD_BYTES)
        .sum();
    if (prefixBytes > 0) {
      rules.requireVersion2("key prefixes");
    }
    ConfigException.require(
        prefixBytes <= Limits.ALL_KEY_PREFIX_BYTES,
        "the key prefixes of all clients are over the limit of " + Limits.ALL_KEY_PREFIX_BYTES
            + " bytes");
  }

  /**
   * Returns the slot of the initial checkpoint, or 0 if there is none. The epoch's first batch is
   * in the next slot.
   */
  public long startSlot() {
    return initialCheckpoint.map(CheckpointId::slot).orElse(0L);
  }

  /**
   * Returns the history hash at {@link #startSlot}. Without an initial checkpoint, the history
   * starts from the digest of this configuration.
   */
  public Digest startHistory() {
    return initialCheckpoint.map(CheckpointId::history).orElseGet(this::digest);
  }

  public ClusterConfig withInitialCheckpoint(CheckpointId checkpoint) {
    return new ClusterConfig(
        id,
        epoch,
        protocol,
        f,
        witnesses,
        service,
        usigForm,
        checkpointInterval,
        members,
        clients,
        rules,
        firstPrimary,
        Optional.of(checkpoint));
  }

  /**
   * Returns whether a replica has the same trusted counter in this configuration as in an earlier
   * one.
   */
  public boolean hasSameCounter(ReplicaId replica, ClusterConfig earlier) {
    return replica.index() < Math.min(size(), earlier.size())
        && member(replica).usig().key().equals(earlier.member(replica).usig().key());
  }

  /**
   * Returns whether a replica's stream in this epoch continues its stream of an earlier epoch. That
   * is so if both epochs' protocols have streams and the replica has kept its counter.
   */
  public boolean continuesStream(ReplicaId replica, ClusterConfig earlier) {
    return protocol.needsUsig() && earlier.protocol.needsUsig() && hasSameCounter(replica, earlier);
  }

  public boolean isAdmin(Principal principal) {
    return hasRole(principal, Caller.Role.ADMIN);
  }

  /** Returns whether a principal has one of the two roles that can take backups. */
  public boolean isAdminOrBackup(Principal principal) {
    return isAdmin(principal) || hasRole(principal, Caller.Role.BACKUP);
  }

  public boolean hasRole(Principal principal, Caller.Role role) {
    Client client = clients.get(principal);
    return client != null && client.role() == role;
  }

  /**
   * Returns the clients that reach all keys of the key-value store without a prefix that says so.
   * Those are the clients without key prefixes, with one exception. Once any client has prefixes,
   * an admin without any reaches no key, because one admin alone could otherwise read and change
   * every party's data.
   */
  public Set<ClientId> unlimitedClients() {
    boolean isShared = hasKeyPrefixes();
    return clients.values().stream()
        .filter(client -> client.keyPrefixes().isEmpty()
            && client.role() != Caller.Role.BACKUP
            && !(isShared && isAdmin(client.id())))
        .map(Client::id)
        .collect(Collectors.toUnmodifiableSet());
  }

  /** Returns whether any client has key prefixes. */
  public boolean hasKeyPrefixes() {
    return clients.values().stream().anyMatch(client -> !client.keyPrefixes().isEmpty());
  }

  /** Returns the admins, by name. */
  public List<ClientId> admins() {
    return clients.keySet().stream()
        .filter(this::isAdmin)
        .sorted(Comparator.comparing(ClientId::name))
        .toList();
  }

  /** Returns the threshold k: how many different admins must approve a proposal. */
  public int approvalsNeeded() {
    return rules.approvals().needed(admins().size());
  }

  /** Returns whether a principal is an admin that needs nobody else's approval. */
  public boolean decidesAlone(Principal principal) {
    return isAdmin(principal) && approvalsNeeded() == 1;
  }

  /** Returns n, the number of replicas, including witnesses. */
  public int size() {
    return members.size();
  }

  public List<ReplicaId> replicas() {
    return members.stream().map(Member::id).toList();
  }

  /**
   * Returns n - f, the most replicas that anyone can wait for, since f of them may never answer.
   */
  public int quorum() {
    return size() - f;
  }

  /**
   * Returns the highest {@code usig-millis} of any member, which is how long its trusted counter is
   * expected to take for one USIG certificate. The result is 0 if the protocol orders without
   * counters. Timeouts that wait for ordering must allow for this time.
   */
  public int usigMillis() {
    return protocol.needsUsig()
        ? members.stream().mapToInt(member -> member.usig().millis()).max().orElseThrow()
        : 0;
  }

  /**
   * Returns whether verifying the protocol's USIG certificates takes a call to the counter's
   * daemon. That is so in the HMAC form, where only the daemon has the shared key, unless the
   * counters are nonsecure and so have no daemon.
   */
  public boolean verifiesUisInDaemon() {
    return protocol.needsUsig()
        && usigForm == UsigForm.HMAC
        && members.stream().anyMatch(member -> member.usig().backend() != UsigBackend.NONSECURE);
  }

  public ProtocolCapabilities capabilities() {
    return new ProtocolCapabilities(protocol);
  }

  /**
   * Returns whether a replica may send its key renewal on a rekey connection, where only its USIG
   * certificate proves who is asking.
   *
   * <p>A nonsecure counter cannot prove that, because an intruder on the replica has the counter's
   * key too. In the HMAC form, whoever reads the shared key could ask to be any replica. That risk
   * is accepted only under a protocol whose safety already rests on the shared key.
   */
  public boolean allowsRekeyConnectionsFrom(ReplicaId replica) {
    return replica.index() < size()
        && member(replica).usig().backend() != UsigBackend.NONSECURE
        && (usigForm == UsigForm.SIGNATURE || protocol.needsUsig());
  }

  /**
   * Returns whether any replica may use a rekey connection. If none may, a replica's listener
   * refuses in the TLS handshake every key that is in none of the epochs that it knows.
   */
  public boolean allowsRekeyConnections() {
    return replicas().stream().anyMatch(this::allowsRekeyConnectionsFrom);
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

  /**
   * Returns the primary of a view: replica {@code (firstPrimary + view) mod e}, where e is the
   * number of executors, or n under execution version 1. With first primary 2 and three executors,
   * replica 0 is the primary of view 1.
   */
  public ReplicaId primary(long view) {
    int candidates = rules.allowsWitnessAsPrimary() ? size() : size() - witnesses;
    return members.get((int) ((firstPrimary.index() + view) % candidates)).id();
  }

  /**
   * Returns a principal's public keys, or null if this configuration does not list the principal. A
   * client name such as {@code @2} has the keys of that replica.
   */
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
   * Returns whether an encoded configuration belongs to another cluster, or is of this epoch and
   * yet differs from this configuration. A configuration of another epoch of this cluster is no
   * contradiction.
   */
  public boolean contradicts(Bytes encoded) {
    Decoder in = new Decoder(encoded);
    ExecutionRules.read(in);
    return !in.raw(ID_BYTES).equals(id)
        || (in.number() == epoch && !encoded.equals(Bytes.of(encode())));
  }

  /**
   * Returns the hash of the encoding, which leaves out the addresses and the initial checkpoint.
   */
  public Digest digest() {
    return Digest.of(encode());
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(rules).raw(id).number(epoch).text(protocol.name()).number(f).number(witnesses);
    out.value(service).text(usigForm.name()).value(checkpointInterval).list(members);
    Client.writeAll(out, clientsByName(), rules);
    rules.writeFirstPrimary(out, firstPrimary);
  }
}
