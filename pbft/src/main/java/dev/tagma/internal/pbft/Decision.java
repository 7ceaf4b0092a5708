package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Proof;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import java.util.stream.LongStream;

/**
 * The paper's decision procedure, a pure function of at least n-f VIEW-CHANGEs. It says what each
 * slot above their highest checkpoint may hold. If a batch has committed there, that is the only
 * choice. With the VIEW-CHANGEs of all correct replicas, there is always one whose batch a correct
 * replica has.
 */
public final class Decision {
  private final Cluster cluster;
  private final int senders;
  private final long low;
  private final Optional<Proof> checkpoint;
  private final NavigableMap<Long, List<Past>> bySlot = new TreeMap<>();

  /** A primary asks again at every event, for as long as it lacks a batch. */
  private final Map<Long, List<Digest>> candidates = new HashMap<>();

  /** Takes checked VIEW-CHANGEs of distinct replicas. */
  public Decision(Cluster cluster, Collection<ViewChange> viewChanges) {
    this.cluster = cluster;
    senders = viewChanges.size();
    Shown highest = viewChanges.stream()
        .map(ViewChange::shown)
        .max(Comparator.comparingLong(shown -> shown.low(cluster)))
        .orElseThrow();
    low = highest.low(cluster);
    checkpoint = highest.checkpoint();
    viewChanges.stream()
        .flatMap(each -> each.shown().slots().stream())
        .filter(past -> past.slot() > low)
        .forEach(past ->
            bySlot.computeIfAbsent(past.slot(), unused -> new ArrayList<>()).add(past));
  }

  Optional<Proof> checkpoint() {
    return checkpoint;
  }

  /** Returns the batches that pass conditions A1 and A2 for a slot, the latest first. */
  public List<Digest> candidates(long slot) {
    return candidates.computeIfAbsent(slot, this::findCandidates);
  }

  private List<Digest> findCandidates(long slot) {
    List<Past> pasts = at(slot);
    return pasts.stream()
        .flatMap(past -> past.prepared().stream())
        .distinct()
        .filter(
            claimed -> senders - count(slot, past -> !past.yieldsTo(claimed)) >= cluster.quorum())
        .filter(claimed -> count(slot, past -> past.supports(claimed)) > cluster.f())
        .sorted(Comparator.comparingLong(Past.Stamp::view).reversed())
        .map(Past.Stamp::batch)
        .toList();
  }

  /** Returns whether n-f have prepared nothing in a slot: condition B. */
  public boolean mayBeNull(long slot) {
    return senders - count(slot, past -> past.prepared().isPresent()) >= cluster.quorum();
  }

  /** Returns whether a correct replica has voted for a batch, and so found its time good. */
  boolean isVouchedFor(long slot, Digest batch) {
    return count(slot, past -> past.prePrepared().batch().equals(batch)) > cluster.f();
  }

  /**
   * Returns a base, unless some slot has no choice yet. It asks about the batches of all slots even
   * then, so that they are fetched together.
   */
  public Optional<Run> choose(BiPredicate<Long, Digest> isUsable) {
    NavigableMap<Long, Digest> chosen = new TreeMap<>();
    boolean complete = true;
    for (long slot : bySlot.keySet()) {
      candidates(slot).stream()
          .filter(batch -> isUsable.test(slot, batch))
          .findFirst()
          .ifPresent(batch -> chosen.put(slot, batch));
      complete &= chosen.containsKey(slot) || mayBeNull(slot);
    }
    return complete
        ? Optional.of(Run.of(
            low,
            chosen.isEmpty() ? low : chosen.lastKey(),
            slot -> chosen.getOrDefault(slot, Batch.NULL.digest())))
        : Optional.empty();
  }

  /** Returns whether a correct primary could have chosen a base. */
  boolean allows(Run base) {
    return base.start() == low
        && base.batches().size() <= cluster.cadence().window()
        && LongStream.rangeClosed(low + 1, base.end())
            .allMatch(slot -> allows(slot, base.batchAt(slot)))
        && bySlot.tailMap(base.end(), false).keySet().stream().allMatch(this::mayBeNull);
  }

  private boolean allows(long slot, Digest batch) {
    return candidates(slot).contains(batch)
        || (batch.equals(Batch.NULL.digest()) && mayBeNull(slot));
  }

  private long count(long slot, Predicate<Past> test) {
    return at(slot).stream().filter(test).count();
  }

  private List<Past> at(long slot) {
    return bySlot.getOrDefault(slot, List.of());
  }
}
