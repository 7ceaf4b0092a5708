package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Evidence;
import dev.tagma.internal.minbft.Header.ViewChange;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Scheduler;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Builds evidence that shows as little as it can get away with, from real proofs and bundles of any
 * age.
 */
final class EvidenceForger {
  private static final int REMEMBERED_PROOFS = 12;

  private final ProtocolKit.Loot loot;
  private final Cluster cluster;
  private final Scheduler scheduler;
  private final List<Certified> own;
  private final Map<ReplicaId, NavigableMap<Long, Certified>> overheard = new HashMap<>();
  private final List<Proof> proofs = new ArrayList<>();
  private final Map<Long, Confirmed> certificates = new HashMap<>();
  private final List<Evidence> others = new ArrayList<>();

  EvidenceForger(ProtocolKit.Loot loot, List<Certified> own) {
    this.loot = loot;
    this.own = own;
    cluster = loot.keyring().cluster();
    scheduler = loot.scheduler();
    certificates.put(0L, Confirmed.ofFirstView(cluster));
  }

  void overhear(Message message) {
    if (message instanceof Certified certified) {
      streamOf(certified.bundle().sender()).put(certified.bundle().counter(), certified);
    } else if (message instanceof Confirmed confirmed) {
      certificates.putIfAbsent(confirmed.view(), confirmed);
    } else if (message instanceof Evidence evidence) {
      others.add(evidence);
    } else if (message instanceof Proof proof && !proofs.contains(proof)) {
      proofs.add(proof);
      proofs.subList(0, Math.max(0, proofs.size() - REMEMBERED_PROOFS)).clear();
    }
  }

  /** Returns the digest of some evidence for a view, for a second NEW-VIEW to name. */
  Optional<Digest> anyOther(long view) {
    return pick(others.stream().filter(evidence -> evidence.view() == view).toList())
        .map(Evidence::digest);
  }

  /** Returns evidence for any VIEW-CHANGE of a view that this replica has certified. */
  Optional<Evidence> forge(long view) {
    return pick(own.stream()
            .filter(each -> each.bundle().headers().contains(new ViewChange(view)))
            .toList())
        .map(change -> forge(view, change.bundle().counter()));
  }

  private Evidence forge(long view, long counter) {
    List<Proof> usable = proofs.stream()
        .filter(proof -> proof.view() < view || scheduler.chance(0.1))
        .toList();
    Optional<Proof> checkpoint = pick(usable);
    long slot = checkpoint.map(proof -> proof.snapshot().slot()).orElse(cluster.startSlot());
    Evidence.Excerpt shown = excerpt(
        loot.id(),
        scheduler.chance(0.3) ? pick(usable) : checkpoint,
        bundle -> bundle.counter() <= counter);
    Optional<Confirmed> voted = shown
        .highestVote(slot)
        .map(vote -> certificates.get(scheduler.chance(0.1) ? 0 : vote.view()));
    Evidence.Excerpt primary = voted
        .map(confirmed -> excerpt(
            cluster.primary(confirmed.view()),
            scheduler.chance(0.3) ? pick(usable) : checkpoint,
            bundle -> bundle.view() < view))
        .orElse(Evidence.Excerpt.NONE);
    return new Evidence(loot.id(), view, checkpoint, shown, voted, primary);
  }

  private Evidence.Excerpt excerpt(
      ReplicaId owner, Optional<Proof> proof, Predicate<Bundle> shown) {
    long mark = proof.map(known -> known.mark(owner, cluster.f())).orElse(0L);
    Stream<Certified> all = owner.equals(loot.id())
        ? own.stream().filter(each -> each.bundle().counter() > mark)
        : streamOf(owner).tailMap(mark, false).values().stream();
    List<Certified> bundles =
        new ArrayList<>(all.takeWhile(each -> shown.test(each.bundle())).toList());
    if (bundles.size() > 1 && scheduler.chance(0.3)) {
      // Hides the last votes, or some first ones.
      int cut = scheduler.random().nextInt(bundles.size() - 1);
      (scheduler.chance(0.7)
              ? bundles.subList(cut, bundles.size() - scheduler.random().nextInt(2))
              : bundles.subList(0, cut + 1))
          .clear();
    }
    return new Evidence.Excerpt(proof, bundles);
  }

  private NavigableMap<Long, Certified> streamOf(ReplicaId owner) {
    return overheard.computeIfAbsent(owner, unused -> new TreeMap<>());
  }

  private <T> Optional<T> pick(List<T> choices) {
    return choices.isEmpty() ? Optional.empty() : Optional.of(scheduler.pick(choices));
  }
}
