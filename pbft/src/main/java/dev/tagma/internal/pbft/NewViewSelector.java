package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.CheckpointCertificate;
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
 * PBFT's decision procedure, which chooses a new view's base as a pure function of at least n-f
 * VIEW-CHANGEs. See section 4.5 and figure 4 of the PBFT paper (Castro and Liskov, 2002).
 *
 * <p>The base starts at the highest stable checkpoint in the VIEW-CHANGEs. A later slot may hold
 * one of its {@link #candidates(long) candidates}, which pass the paper's conditions A1 and A2, or
 * the null batch if n-f senders have prepared nothing in it (condition B). If a batch has committed
 * in the slot, that batch is the only choice. Given the VIEW-CHANGEs of all correct replicas, every
 * slot has a choice whose batch some correct replica holds.
 *
 * <p>In the paper, a backup repeats the primary's choice. Here a backup only checks that the choice
 * is allowed, because the choice depends on which batches the primary could fetch.
 */
public final class NewViewSelector {
  private final ClusterConfig cluster;
  private final int senderCount;
  /**
   * The slot of the highest stable checkpoint in the VIEW-CHANGEs, where the base starts. The paper
   * calls it h.
   */
  private final long checkpointSlot;

  private final Optional<CheckpointCertificate> checkpoint;
  /**
   * The senders' entries in P and Q for each slot above the checkpoint. A sender that has not voted
   * for a slot has no entry for it.
   */
  private final NavigableMap<Long, List<PqEntry>> entriesBySlot = new TreeMap<>();

  /**
   * Caches the result of {@link #candidates(long)} by slot, because a primary that lacks a batch
   * runs {@link #selectBase} again after every event.
   */
  private final Map<Long, List<Digest>> candidates = new HashMap<>();

  /**
   * Creates a selector from VIEW-CHANGEs that have passed {@link MessageChecker} and come from
   * distinct replicas.
   */
  public NewViewSelector(ClusterConfig cluster, Collection<ViewChange> viewChanges) {
    this.cluster = cluster;
    senderCount = viewChanges.size();
    ViewChangeBody highest = viewChanges.stream()
        .map(ViewChange::body)
        .max(Comparator.comparingLong(body -> body.checkpointSlot(cluster)))
        .orElseThrow();
    checkpointSlot = highest.checkpointSlot(cluster);
    checkpoint = highest.checkpoint();
    viewChanges.stream()
        .flatMap(each -> each.body().slots().stream())
        .filter(entry -> entry.slot() > checkpointSlot)
        .forEach(entry -> entriesBySlot
            .computeIfAbsent(entry.slot(), unused -> new ArrayList<>())
            .add(entry));
  }

  /**
   * Returns the certificate of the checkpoint at which the base starts, or nothing if the base
   * starts at the epoch's beginning.
   */
  Optional<CheckpointCertificate> checkpoint() {
    return checkpoint;
  }

  /**
   * Returns the batches that the base may hold in a slot, apart from the null batch. Each is a
   * batch that some sender claims to have prepared in a view v, and that passes the PBFT paper's
   * conditions A1 and A2. A1 needs n-f senders that have prepared nothing else in v or later. A2
   * needs f+1 senders that have voted in v or later for that batch, or for two different batches.
   * The batch with the highest v comes first.
   */
  public List<Digest> candidates(long slot) {
    return candidates.computeIfAbsent(slot, this::findCandidates);
  }

  private List<Digest> findCandidates(long slot) {
    List<PqEntry> entries = entriesAt(slot);
    return entries.stream()
        .flatMap(entry -> entry.prepared().stream())
        .distinct()
        // A sender with no entry for the slot satisfies A1, so this subtracts the senders that fail
        // it.
        .filter(claimed ->
            senderCount - count(slot, entry -> !entry.satisfiesA1(claimed)) >= cluster.quorum())
        .filter(claimed -> count(slot, entry -> entry.satisfiesA2(claimed)) > cluster.f())
        .sorted(Comparator.comparingLong(PqEntry.BatchInView::view).reversed())
        .map(PqEntry.BatchInView::batch)
        .toList();
  }

  /**
   * Returns whether condition B holds for a slot: n-f senders have prepared nothing in it. No batch
   * can then have committed in the slot, so it may hold the null batch.
   */
  public boolean mayBeNull(long slot) {
    return senderCount - count(slot, entry -> entry.prepared().isPresent()) >= cluster.quorum();
  }

  /**
   * Returns whether f+1 senders report a batch as their last vote for a slot. At least one of them
   * is correct, and has therefore found the batch's time acceptable.
   */
  boolean hasCorrectVoter(long slot, Digest batch) {
    return count(slot, entry -> entry.prePrepared().batch().equals(batch)) > cluster.f();
  }

  /**
   * Chooses a base, or returns nothing while some slot can hold neither a usable batch nor the null
   * batch. Each slot gets the first of its {@link #candidates(long) candidates} that passes
   * {@code isUsable}. The base ends at the last such slot, and null batches fill the gaps.
   *
   * @param isUsable tells whether a batch can go into a slot now, which it cannot while it is
   *     missing, and may start to fetch it. It is called for later slots even after one has failed,
   *     so that the missing batches are fetched together
   */
  public Optional<BatchRange> selectBase(BiPredicate<Long, Digest> isUsable) {
    NavigableMap<Long, Digest> chosen = new TreeMap<>();
    boolean complete = true;
    for (long slot : entriesBySlot.keySet()) {
      candidates(slot).stream()
          .filter(batch -> isUsable.test(slot, batch))
          .findFirst()
          .ifPresent(batch -> chosen.put(slot, batch));
      complete &= chosen.containsKey(slot) || mayBeNull(slot);
    }
    return complete
        ? Optional.of(BatchRange.of(
            checkpointSlot,
            chosen.isEmpty() ? checkpointSlot : chosen.lastKey(),
            slot -> chosen.getOrDefault(slot, Batch.NULL.digest())))
        : Optional.empty();
  }

  /**
   * Returns whether a correct primary could have chosen a base. The base must start at the highest
   * checkpoint, fit in a window, and hold an allowed batch in each slot. Condition B must hold for
   * every slot after its end.
   */
  boolean allows(BatchRange base) {
    return base.start() == checkpointSlot
        && base.batches().size() <= cluster.checkpointInterval().window()
        && LongStream.rangeClosed(checkpointSlot + 1, base.end())
            .allMatch(slot -> allows(slot, base.batchAt(slot)))
        && entriesBySlot.tailMap(base.end(), false).keySet().stream().allMatch(this::mayBeNull);
  }

  private boolean allows(long slot, Digest batch) {
    return candidates(slot).contains(batch)
        || (batch.equals(Batch.NULL.digest()) && mayBeNull(slot));
  }

  private long count(long slot, Predicate<PqEntry> test) {
    return entriesAt(slot).stream().filter(test).count();
  }

  private List<PqEntry> entriesAt(long slot) {
    return entriesBySlot.getOrDefault(slot, List.of());
  }
}
