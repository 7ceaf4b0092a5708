package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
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

/** A simulated cluster's first configuration, and the secret of every key that it ever has. */
public final class SimKeys {
  public static final ClientId READER = new ClientId("reader");
  public static final List<ClientId> WRITERS = List.of(new ClientId("a"), new ClientId("b"));
  public static final ClientId ROGUE = new ClientId("rogue");
  public static final ClientId ADMIN = new ClientId("admin");
  public static final Signatures SCHEME = new HashSignatures();

  /** By the signing key, or by what is pinned of the counter. */
  private final Map<Bytes, Bytes> secrets = new HashMap<>();

  private final Cluster cluster;
  private final UsigBackend backend;
  private int addresses;

  public SimKeys(ProtocolKind protocol, int f, int witnesses, Cadence cadence, UsigForm form) {
    this(protocol, f, witnesses, cadence, form, 0);
  }

  /** Makes a cluster whose counters were enrolled as taking so long for a UI. */
  public SimKeys(
      ProtocolKind protocol, int f, int witnesses, Cadence cadence, UsigForm form, int usigMillis) {
    this(protocol, f, witnesses, cadence, form, usigMillis, UsigBackend.NONSECURE);
  }

  /** Makes one whose counters are nonsecure, or daemons that an intruder can use but not rob. */
  public SimKeys(
      ProtocolKind protocol,
      int f,
      int witnesses,
      Cadence cadence,
      UsigForm form,
      int usigMillis,
      UsigBackend backend) {
    this(protocol, f, witnesses, cadence, form, usigMillis, backend, ExecutionRules.LATEST);
  }

  /** Makes one that begins under any execution version. */
  public SimKeys(
      ProtocolKind protocol,
      int f,
      int witnesses,
      Cadence cadence,
      UsigForm form,
      int usigMillis,
      UsigBackend backend,
      ExecutionRules rules) {
    this.backend = backend;
    List<Cluster.Member> members = new ArrayList<>();
    newCounters(
            form,
            IntStream.range(0, protocol.replicas(f)).mapToObj(ReplicaId::new).toList(),
            usigMillis)
        .forEach((id, pin) -> members.add(new Cluster.Member(id, newAddress(), newKeys(), pin)));
    Map<ClientId, Cluster.Client> clients = new HashMap<>();
    clients.put(READER, new Cluster.Client(READER, Caller.Role.READ_ONLY, newKeys()));
    clients.put(ADMIN, new Cluster.Client(ADMIN, Caller.Role.ADMIN, newKeys()));
    Stream.concat(WRITERS.stream(), Stream.of(ROGUE))
        .forEach(id -> clients.put(id, new Cluster.Client(id, Caller.Role.READ_WRITE, newKeys())));
    cluster = new Cluster(
        Bytes.of(new byte[Cluster.ID_BYTES]),
        0,
        protocol,
        f,
        witnesses,
        new ServiceSpec("simulated", Optional.empty()),
        form,
        cadence,
        members,
        clients,
        rules,
        new ReplicaId(0),
        Optional.empty());
  }

  /** Returns the configuration of epoch 0. */
  public Cluster cluster() {
    return cluster;
  }

  public Keyring keyring(Principal member) {
    return keyring(cluster, member);
  }

  public Keyring keyring(Cluster epoch, Principal member) {
    return new Keyring(
        epoch, member, SCHEME, secret(requireNonNull(epoch.keysOf(member)).signing()));
  }

  public Usig usig(ReplicaId replica, long counter) {
    return usig(cluster, replica, counter);
  }

  public Usig usig(Cluster epoch, ReplicaId replica, long counter) {
    return new NonsecureUsig(
        epoch, replica, SCHEME, secret(epoch.member(replica).usig().key()), counter);
  }

  Address newAddress() {
    return new Address("sim", ++addresses);
  }

  public PublicKeys newKeys() {
    Bytes secret = newSecret();
    secrets.put(SCHEME.publicKey(secret), secret);
    return new PublicKeys(SCHEME.publicKey(secret), Digest.of(SCHEME.publicKey(secret)));
  }

  /** Makes counters. In the HMAC form they share a key, and can check only each other. */
  Map<ReplicaId, UsigPin> newCounters(UsigForm form, List<ReplicaId> replicas, int millis) {
    Map<ReplicaId, UsigPin> pins = new TreeMap<>();
    Bytes shared = newSecret();
    for (ReplicaId replica : replicas) {
      Bytes secret = form == UsigForm.HMAC ? shared : newSecret();
      Bytes name =
          form == UsigForm.HMAC ? UsigKeys.name(secret, replica) : SCHEME.publicKey(secret);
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
