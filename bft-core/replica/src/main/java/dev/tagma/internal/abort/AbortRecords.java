package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.Certificate;
import dev.tagma.internal.abort.AbortMessage.Promise;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** The promises that a replica has made, and the certificates that it holds. */
final class AbortRecords {
  private final Map<Abort, Promise> promises = new HashMap<>();
  private final Map<Abort, Certificate> certificates = new LinkedHashMap<>();

  /** By their slots, the aborts whose certificates are on disk, and so may be acted on. */
  private final Map<Long, Set<Abort>> durable = new HashMap<>();

  AbortRecords(List<AbortMessage> logged) {
    for (AbortMessage record : logged) {
      if (record instanceof Promise promise) {
        add(promise);
      } else if (record instanceof Certificate certificate && add(certificate)) {
        onDurable(certificate);
      }
    }
  }

  void add(Promise promise) {
    promises.put(promise.abort(), promise);
  }

  /** Returns whether the certificate is new. */
  boolean add(Certificate certificate) {
    return certificates.putIfAbsent(certificate.abort(), certificate) == null;
  }

  void onDurable(Certificate certificate) {
    promises.remove(certificate.abort());
    durable
        .computeIfAbsent(certificate.abort().slot(), unused -> new HashSet<>())
        .add(certificate.abort());
  }

  Optional<Promise> promise(Abort abort) {
    return Optional.ofNullable(promises.get(abort));
  }

  boolean isCertified(Abort abort) {
    return certificates.containsKey(abort);
  }

  /** Returns the last certificate of a place's slot that lies no further than that place. */
  Optional<Certificate> certificateUpTo(Abort place) {
    return certified(place.slot()).stream()
        .filter(abort -> abort.isInSameSlot(place) && abort.compareTo(place) <= 0)
        .max(Comparator.naturalOrder())
        .map(certificates::get);
  }

  Set<Abort> certified(long slot) {
    return durable.getOrDefault(slot, Set.of());
  }

  Set<Abort> promised(long slot) {
    return promises.isEmpty()
        ? Set.of()
        : promises.keySet().stream()
            .filter(abort -> abort.slot() == slot)
            .collect(Collectors.toSet());
  }

  void dropUpTo(long slot) {
    promises.keySet().removeIf(abort -> abort.slot() <= slot);
    certificates.keySet().removeIf(abort -> abort.slot() <= slot);
    durable.keySet().removeIf(each -> each <= slot);
  }
}
