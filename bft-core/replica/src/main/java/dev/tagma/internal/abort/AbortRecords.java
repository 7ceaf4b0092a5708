package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.Certificate;
import dev.tagma.internal.abort.AbortMessage.Promise;
import dev.tagma.internal.abort.AbortMessage.Refusal;
import dev.tagma.internal.abort.AbortMessage.Stopped;
import dev.tagma.internal.crypto.Signature;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a replica has logged about aborts, slot by slot. */
final class AbortRecords {
  /** What it has logged about one place. */
  static final class Entry {
    boolean hasStopped;

    @Nullable
    Promise promise;

    /** The promise that it has made for an admin. */
    @Nullable
    Promise approved;

    List<Signature> refusals = List.of();

    @Nullable
    Certificate certificate;

    /**
     * Whether f+1 others have passed the place, so that no promise is made or kept for an admin.
     */
    boolean isOvertaken;

    /** Whether f+1 refusals are on disk, and so may be acted on. */
    boolean isReleased;

    /** The same for the certificate. */
    boolean isAborted;

    /** Returns whether the replica may not execute past the place, unless it is aborted. */
    boolean binds() {
      return !isAborted && (approved != null || (hasStopped && !isReleased));
    }
  }

  private final int f;
  private final NavigableMap<Long, Map<Abort, Entry>> slots = new TreeMap<>();

  AbortRecords(int f, List<AbortMessage> logged) {
    this.f = f;
    logged.forEach(this::add);
    logged.forEach(this::onDurable);
  }

  /** Returns what is known of a place. For an unknown one, that is not kept. */
  Entry at(Abort place) {
    return of(place.slot()).getOrDefault(place, new Entry());
  }

  void add(AbortMessage record) {
    Entry entry = slots
        .computeIfAbsent(record.abort().slot(), unused -> new LinkedHashMap<>())
        .computeIfAbsent(record.abort(), unused -> new Entry());
    if (record instanceof Stopped) {
      entry.hasStopped = true;
    } else if (record instanceof Promise promise && promise.approval().isPresent()) {
      entry.approved = entry.isOvertaken ? null : promise;
    } else if (record instanceof Promise promise) {
      entry.promise = promise;
    } else if (record instanceof Refusal refusal && refusal.hasPassed()) {
      entry.isOvertaken = true;
      entry.approved = null;
    } else if (record instanceof Refusal refusal
        && refusal.signatures().size() > entry.refusals.size()) {
      entry.refusals = refusal.signatures();
    } else if (record instanceof Certificate certificate) {
      entry.certificate = certificate;
    }
  }

  void onDurable(AbortMessage record) {
    Entry entry = at(record.abort());
    entry.isAborted |= record instanceof Certificate;
    entry.isReleased |=
        record instanceof Refusal refusal && refusal.signatures().size() > f;
  }

  Set<Abort> places(long slot, Predicate<Entry> test) {
    Map<Abort, Entry> entries = of(slot);
    return entries.isEmpty()
        ? Set.of()
        : entries.keySet().stream()
            .filter(place -> test.test(entries.get(place)))
            .collect(Collectors.toSet());
  }

  List<Certificate> certificates(long slot) {
    return of(slot).values().stream()
        .flatMap(entry -> Stream.ofNullable(entry.certificate))
        .toList();
  }

  /** Returns the certificates that an admin has approved, which some executors had no part in. */
  List<Certificate> approvedCertificates() {
    return slots.keySet().stream()
        .flatMap(slot -> certificates(slot).stream())
        .filter(certificate -> certificate.approval().isPresent())
        .toList();
  }

  void dropUpTo(long slot) {
    slots.headMap(slot, true).clear();
  }

  private Map<Abort, Entry> of(long slot) {
    return slots.getOrDefault(slot, Map.of());
  }
}
