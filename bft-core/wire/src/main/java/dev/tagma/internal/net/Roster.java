package dev.tagma.internal.net;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.util.Text;
import java.security.cert.X509Certificate;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Whom a process knows by their TLS keys, and what each may use of it. */
final class Roster {
  private final Map<Digest, Principal> principals = new HashMap<>();
  private final Map<Principal, Allowance> allowances = new HashMap<>();
  private final Predicate<Principal> isAdmin;
  private final String file;
  private final Predicate<Digest> known;
  private final boolean takesVisits;

  /** Shared by all who are only told of the epochs that they have missed. */
  private final Allowance formerMembers = new Allowance();

  Roster(Epochs epochs) {
    epochs.retired().forEach((principal, keys) -> add(principal, keys.tls()));
    epochs.current().keys().forEach((principal, keys) -> add(principal, keys.tls()));
    isAdmin = epochs.current()::isAdmin;
    file = ClusterFile.NAME;
    known = epochs::hasKnown;
    takesVisits = epochs.current().takesVisits();
  }

  Roster(String file, Map<Principal, Digest> keys) {
    keys.forEach(this::add);
    isAdmin = principal -> false;
    this.file = file;
    known = principals::containsKey;
    takesVisits = false;
  }

  /** Says that a key is nobody's. */
  String unknown(X509Certificate certificate) {
    return Text.printable("its key is not in this " + file + "; it calls itself "
        + certificate.getSubjectX500Principal().getName().replaceFirst("^CN=", ""));
  }

  @Nullable
  Principal owner(Digest key) {
    return principals.get(key);
  }

  /** Returns how many of its principals are replicas or other servers. */
  int servers() {
    return (int) allowances.keySet().stream().filter(Roster::isServer).count();
  }

  /** Returns whether a principal must get in even when clients fill the port. */
  boolean hasPriority(Principal principal) {
    return isServer(principal) || isAdmin.test(principal);
  }

  private static boolean isServer(Principal principal) {
    return !(principal instanceof ClientId);
  }

  boolean hasKnown(Digest key) {
    return known.test(key);
  }

  boolean isVisitor(X509Certificate certificate) {
    return TlsKey.announcesVisit(certificate) && takesVisits;
  }

  Allowance allowance(@Nullable Principal principal) {
    return allowances.getOrDefault(principal, formerMembers);
  }

  private void add(Principal principal, Digest key) {
    principals.put(key, principal);
    allowances.put(principal, new Allowance());
  }
}
