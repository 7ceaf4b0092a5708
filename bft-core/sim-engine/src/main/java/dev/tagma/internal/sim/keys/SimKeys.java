package dev.tagma.internal.sim.keys;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.usig.NonsecureUsig;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigKeys;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The first configuration of a simulated cluster, and the secrets of all keys and trusted counters
 * that the cluster ever has.
 */
public final class SimKeys {
  public static final ClientId READER = new ClientId("reader");
  public static final List<ClientId> WRITERS = List.of(new ClientId("a"), new ClientId("b"));
  /** A read-write client whose behaviour the checks do not trust. */
  public static final ClientId FAULTY_CLIENT = new ClientId("rogue");

  public static final ClientId ADMIN = new ClientId("admin");

  /** A second correct admin, which only a cluster {@link #withThreeAdmins} has. */
  public static final ClientId SECOND_ADMIN = new ClientId("admin2");

  /** A Byzantine admin, which only a cluster {@link #withThreeAdmins} has. */
  public static final ClientId FAULTY_ADMIN = new ClientId("rogue-admin");

  public static final Signatures SCHEME = new HashSignatures();

  /**
   * Each secret, by its public signing key, or by the key that the configuration pins for its
   * trusted counter.
   */
  private final Map<Bytes, Bytes> secrets = new HashMap<>();

  private ClusterConfig cluster;
  private final UsigBackend backend;
  private int addresses;

  public SimKeys(
      ProtocolKind protocol,
      int f,
      int witnesses,
      CheckpointInterval checkpointInterval,
      UsigForm form) {
    this(protocol, f, witnesses, checkpointInterval, form, 0);
  }

  /**
   * Makes the keys and the configuration of a cluster whose members declare {@code usigMillis} as
   * the expected time for one USIG certificate. Timeouts allow for that time, but the simulated
   * counters are not slowed.
   */
  public SimKeys(
      ProtocolKind protocol,
      int f,
      int witnesses,
      CheckpointInterval checkpointInterval,
      UsigForm form,
      int usigMillis) {
    this(protocol, f, witnesses, checkpointInterval, form, usigMillis, UsigBackend.NONSECURE);
  }

  /**
   * Makes a cluster whose trusted counters have the given back end. A nonsecure counter's secret is
   * open to an intruder. A daemon certifies for an intruder too, but keeps its secret.
   */
  public SimKeys(
      ProtocolKind protocol,
      int f,
      int witnesses,
      CheckpointInterval checkpointInterval,
      UsigForm form,
      int usigMillis,
      UsigBackend backend) {
    this(
        protocol,
        f,
        witnesses,
        checkpointInterval,
        form,
        usigMillis,
        backend,
        ExecutionRules.LATEST);
  }

  /** Makes a cluster whose first epoch has the given execution version. */
  public SimKeys(
      ProtocolKind protocol,
      int f,
      int witnesses,
      CheckpointInterval checkpointInterval,
      UsigForm form,
      int usigMillis,
      UsigBackend backend,
      ExecutionRules rules) {
    this.backend = backend;
    List<ClusterConfig.Member> members = new ArrayList<>();
    newCounters(
            form,
            IntStream.range(0, protocol.replicas(f)).mapToObj(ReplicaId::new).toList(),
            usigMillis)
        .forEach(
            (id, pin) -> members.add(new ClusterConfig.Member(id, newAddress(), newKeys(), pin)));
    Map<ClientId, ClusterConfig.Client> clients = new HashMap<>();
    clients.put(READER, new ClusterConfig.Client(READER, Caller.Role.READ_ONLY, newKeys()));
    clients.put(ADMIN, new ClusterConfig.Client(ADMIN, Caller.Role.ADMIN, newKeys()));
    Stream.concat(WRITERS.stream(), Stream.of(FAULTY_CLIENT))
        .forEach(
            id -> clients.put(id, new ClusterConfig.Client(id, Caller.Role.READ_WRITE, newKeys())));
    cluster = new ClusterConfig(
        Bytes.of(new byte[ClusterConfig.ID_BYTES]),
        0,
        protocol,
        f,
        witnesses,
        new ServiceSpec("simulated", Optional.empty()),
        form,
        checkpointInterval,
        members,
        clients,
        rules,
        new ReplicaId(0),
        Optional.empty());
  }

  /**
   * Adds {@link #SECOND_ADMIN} and {@link #FAULTY_ADMIN} to epoch 0, and sets its approval rules.
   * It must be called before a simulation uses these keys.
   */
  public SimKeys withThreeAdmins(ApprovalRules approvals) {
    Map<ClientId, ClusterConfig.Client> clients = new HashMap<>(cluster.clients());
    Stream.of(SECOND_ADMIN, FAULTY_ADMIN)
        .forEach(id -> clients.put(id, new ClusterConfig.Client(id, Caller.Role.ADMIN, newKeys())));
    cluster = new ClusterConfig(
        cluster.id(),
        0,
        cluster.protocol(),
        cluster.f(),
        cluster.witnesses(),
        cluster.service(),
        cluster.usigForm(),
        cluster.checkpointInterval(),
        cluster.members(),
        clients,
        cluster.rules().withApprovals(approvals),
        cluster.firstPrimary(),
        Optional.empty());
    return this;
  }

  /** Returns the configuration of epoch 0. */
  public ClusterConfig cluster() {
    return cluster;
  }

  public Keyring keyring(Principal member) {
    return keyring(cluster, member);
  }

  public Keyring keyring(ClusterConfig epoch, Principal member) {
    return new Keyring(
        epoch, member, SCHEME, secret(requireNonNull(epoch.keysOf(member)).signing()));
  }

  /**
   * Returns a new instance of a replica's trusted counter of epoch 0, which stands at the given
   * value.
   */
  public Usig usig(ReplicaId replica, long counter) {
    return usig(cluster, replica, counter);
  }

  public Usig usig(ClusterConfig epoch, ReplicaId replica, long counter) {
    return new NonsecureUsig(
        epoch, replica, SCHEME, secret(epoch.member(replica).usig().key()), counter);
  }

  public Address newAddress() {
    return new Address("sim", ++addresses);
  }

  public PublicKeys newKeys() {
    Bytes secret = newSecret();
    secrets.put(SCHEME.publicKey(secret), secret);
    return new PublicKeys(SCHEME.publicKey(secret), Digest.of(SCHEME.publicKey(secret)));
  }

  /**
   * Makes a trusted counter for each of the replicas. In the HMAC form they share one new key, so
   * they can verify only each other's certificates.
   */
  public Map<ReplicaId, UsigPin> newCounters(UsigForm form, List<ReplicaId> replicas, int millis) {
    Map<ReplicaId, UsigPin> pins = new TreeMap<>();
    Bytes shared = newSecret();
    for (ReplicaId replica : replicas) {
      Bytes secret = form == UsigForm.HMAC ? shared : newSecret();
      Bytes name = form == UsigForm.HMAC
          ? UsigKeys.hmacCounterName(secret, replica)
          : SCHEME.publicKey(secret);
      secrets.put(name, secret);
      pins.put(replica, new UsigPin(backend, name, millis));
    }
    return pins;
  }

  private Bytes newSecret() {
    return Bytes.utf8("secret " + secrets.size());
  }

  private Bytes secret(Bytes name) {
    return requireNonNull(secrets.get(name));
  }
}
