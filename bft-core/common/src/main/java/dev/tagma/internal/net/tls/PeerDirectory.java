package dev.tagma.internal.net.tls;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.net.io.PeerLimits;
import dev.tagma.internal.text.Text;
import java.security.cert.X509Certificate;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The principals that a process knows, by their TLS keys, and the {@link PeerLimits} of each. */
public final class PeerDirectory {
  private final Map<Digest, Principal> principals = new HashMap<>();
  private final Map<Principal, PeerLimits> limitsByPeer = new HashMap<>();
  private final Predicate<Principal> isAdmin;
  /** The name of the file that lists the keys, for error messages. */
  private final String file;

  private final Predicate<Digest> known;
  private final boolean allowsRekeyConnections;

  /**
   * The limits that all peers without a key of this epoch share. Such a peer is only sent the epoch
   * certificates that it has missed.
   */
  private final PeerLimits formerMembers = new PeerLimits();

  public PeerDirectory(EpochChain epochs) {
    epochs.retired().forEach((principal, keys) -> add(principal, keys.tls()));
    epochs.current().keys().forEach((principal, keys) -> add(principal, keys.tls()));
    isAdmin = epochs.current()::isAdmin;
    file = ClusterFile.NAME;
    known = epochs::hasKnownTlsKey;
    allowsRekeyConnections = epochs.current().allowsRekeyConnections();
  }

  public PeerDirectory(String file, Map<Principal, Digest> keys) {
    keys.forEach(this::add);
    isAdmin = principal -> false;
    this.file = file;
    known = principals::containsKey;
    allowsRekeyConnections = false;
  }

  /** Returns the error message for a peer whose TLS key belongs to no known principal. */
  public String unknownKeyMessage(X509Certificate certificate) {
    return Text.printable("its key is not in this " + file + "; it calls itself "
        + certificate.getSubjectX500Principal().getName().replaceFirst("^CN=", ""));
  }

  /**
   * Returns the principal that has a TLS key, or null if the key is neither a current principal's
   * nor a retired replica's of the previous epoch.
   */
  public @Nullable Principal owner(Digest key) {
    return principals.get(key);
  }

  /** Returns how many of the known principals are replicas or other servers, and not clients. */
  public int servers() {
    return (int) limitsByPeer.keySet().stream().filter(PeerDirectory::isServer).count();
  }

  /**
   * Returns whether a principal must be able to connect even when clients fill the port. Servers
   * and admins must.
   */
  public boolean hasPriority(Principal principal) {
    return isServer(principal) || isAdmin.test(principal);
  }

  private static boolean isServer(Principal principal) {
    return !(principal instanceof ClientId);
  }

  /** Returns whether a TLS key has belonged to a principal in any known epoch. */
  boolean hasKnownKey(Digest key) {
    return known.test(key);
  }

  /**
   * Returns whether a certificate marks a rekey connection, and this cluster allows such
   * connections.
   */
  public boolean isRekeyClient(X509Certificate certificate) {
    return TlsKey.isRekeyCertificate(certificate) && allowsRekeyConnections;
  }

  public PeerLimits peerLimits(@Nullable Principal principal) {
    return limitsByPeer.getOrDefault(principal, formerMembers);
  }

  private void add(Principal principal, Digest key) {
    principals.put(key, principal);
    limitsByPeer.put(principal, new PeerLimits());
  }
}
