package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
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
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A simulated cluster's configuration, and the keys of all its members. */
public final class SimKeys {
  public static final ClientId READER = new ClientId("reader");
  public static final List<ClientId> WRITERS = List.of(new ClientId("a"), new ClientId("b"));

  public static final ClientId ROGUE = new ClientId("rogue");

  private static final Signatures SCHEME = new HashSignatures();

  private final Cluster cluster;

  public SimKeys(ProtocolKind protocol, int f, int witnesses, Cadence cadence, UsigForm form) {
    this(protocol, f, witnesses, cadence, form, 0);
  }

  /** Makes a cluster whose counters were enrolled as taking so long for a UI. */
  public SimKeys(
      ProtocolKind protocol, int f, int witnesses, Cadence cadence, UsigForm form, int usigMillis) {
    List<Cluster.Member> members = IntStream.range(0, protocol.replicas(f))
        .mapToObj(ReplicaId::new)
        .map(id -> new Cluster.Member(
            id,
            new Address("sim", id.index()),
            keys(id),
            new UsigPin(UsigBackend.NONSECURE, usigName(form, id), usigMillis)))
        .toList();
    Map<ClientId, Cluster.Client> clients = new HashMap<>();
    clients.put(READER, new Cluster.Client(READER, Caller.Role.READ_ONLY, keys(READER)));
    Stream.concat(WRITERS.stream(), Stream.of(ROGUE))
        .forEach(id -> clients.put(id, new Cluster.Client(id, Caller.Role.READ_WRITE, keys(id))));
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
        Optional.empty());
  }

  public Cluster cluster() {
    return cluster;
  }

  public Keyring keyring(Principal member) {
    return new Keyring(cluster, member, SCHEME, secret(member));
  }

  public Usig usig(ReplicaId replica, long counter) {
    return new NonsecureUsig(
        cluster, replica, SCHEME, usigSecret(cluster.usigForm(), replica), counter);
  }

  private static PublicKeys keys(Principal member) {
    return new PublicKeys(SCHEME.publicKey(secret(member)), Digest.of(secret(member)));
  }

  private static Bytes secret(Principal member) {
    return Bytes.utf8("key of " + member);
  }

  private static Bytes usigName(UsigForm form, ReplicaId replica) {
    Bytes secret = usigSecret(form, replica);
    return form == UsigForm.HMAC ? UsigKeys.name(secret, replica) : SCHEME.publicKey(secret);
  }

  private static Bytes usigSecret(UsigForm form, ReplicaId replica) {
    return Bytes.utf8(form == UsigForm.HMAC ? "shared usig key" : "usig key of " + replica);
  }
}
