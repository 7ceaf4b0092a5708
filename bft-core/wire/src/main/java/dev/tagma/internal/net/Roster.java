package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Epochs;
import java.security.cert.X509Certificate;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Whom a process knows in one epoch, by their TLS keys, and what each may use of it. */
final class Roster {
  private final Map<Digest, Principal> principals = new HashMap<>();
  private final Map<Principal, Allowance> allowances = new HashMap<>();
  private final Epochs epochs;

  /** Shared by all who are only told of the epochs that they have missed. */
  private final Allowance formerMembers = new Allowance();

  Roster(Epochs epochs) {
    epochs.retired().forEach(this::add);
    epochs.current().keys().forEach(this::add);
    this.epochs = epochs;
  }

  @Nullable
  Principal owner(Digest key) {
    return principals.get(key);
  }

  boolean hasKnown(Digest key) {
    return epochs.hasKnown(key);
  }

  boolean isVisitor(X509Certificate certificate) {
    return TlsKey.announcesVisit(certificate) && epochs.current().takesVisits();
  }

  Allowance allowance(@Nullable Principal principal) {
    return allowances.getOrDefault(principal, formerMembers);
  }

  private void add(Principal principal, PublicKeys keys) {
    principals.put(keys.tls(), principal);
    allowances.put(principal, new Allowance());
  }
}
