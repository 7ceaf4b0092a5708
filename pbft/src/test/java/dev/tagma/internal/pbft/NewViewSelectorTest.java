package dev.tagma.internal.pbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.pbft.PqEntry.BatchInView;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Tests PBFT's decision procedure in random walks of a model with one slot and no network. In each
 * view, every correct replica may get a different NEW-VIEW, and the Byzantine replicas may claim
 * and vote for anything.
 */
class NewViewSelectorTest {
  private static final int WALKS = 1_500;
  private static final int VIEWS = 6;
  private static final List<Digest> BATCHES =
      List.of(Batch.NULL.digest(), Digest.of(Bytes.utf8("a")), Digest.of(Bytes.utf8("b")));
  private static final Digest MISSING_BATCH = Digest.of(Bytes.utf8("nobody has it"));
  private static final List<Digest> CLAIMABLE_BATCHES =
      Stream.concat(BATCHES.stream(), Stream.of(MISSING_BATCH)).toList();

  /**
   * Counts the choices that were checked after a batch had committed, to show that the walks reach
   * that case.
   */
  private int choicesAfterACommit;
  /**
   * Counts how often the batch that nobody has was a candidate, to show that the walks reach that
   * case.
   */
  private int missingBatchesAllowed;

  @Test
  void aCommittedBatchIsTheOnlyChoiceAndAllCorrectViewChangesAlwaysAllowAChoice() {
    for (int f = 1; f <= 2; f++) {
      ClusterConfig cluster =
          new SimKeys(ProtocolKind.PBFT, f, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC).cluster();
      for (int seed = 0; seed < WALKS; seed++) {
        new RandomWalk(cluster, seed).run();
      }
    }

    assertThat(choicesAfterACommit).isGreaterThan(WALKS);
    assertThat(missingBatchesAllowed).isGreaterThan(WALKS / 10);
  }

  /** One seeded run of the model through all the views. */
  private final class RandomWalk {
    private final ClusterConfig cluster;
    private final long seed;
    private final Scheduler scheduler;
    private final List<PqSets> correctReplicas;
    /** The batches that some correct replica has voted for, and therefore holds. */
    private final Set<Digest> heldBatches = new HashSet<>();

    private Optional<Digest> committed = Optional.empty();

    RandomWalk(ClusterConfig cluster, long seed) {
      this.cluster = cluster;
      this.seed = seed;
      scheduler = new Scheduler(seed);
      correctReplicas = Stream.generate(PqSets::new).limit(cluster.quorum()).toList();
    }

    void run() {
      for (long view = 0; view < VIEWS; view++) {
        long now = view;
        List<ViewChange> correctViewChanges = correctReplicas.stream()
            .map(pqSets -> viewChange(now, pqSets.above(0)))
            .toList();
        check(
            newSelector(view, correctViewChanges, scheduler.random().nextInt(cluster.f() + 1))
                .selectBase((slot, batch) -> heldBatches.contains(batch))
                .isPresent(),
            "no choice");
        prepare(view, vote(view, correctViewChanges));
      }
    }

    /**
     * Gives each correct replica a NEW-VIEW from a different set of VIEW-CHANGEs, and usually has
     * it vote for a batch that this allows. Returns the voters for each batch.
     */
    private Map<Digest, List<PqSets>> vote(long view, List<ViewChange> correctViewChanges) {
      Map<Digest, List<PqSets>> voters = new LinkedHashMap<>();
      Digest favourite = scheduler.pick(BATCHES);
      for (PqSets pqSets : correctReplicas) {
        List<ViewChange> some = new ArrayList<>(correctViewChanges);
        for (int left = scheduler.random().nextInt(cluster.f() + 1); left > 0; left--) {
          some.remove(scheduler.random().nextInt(some.size()));
        }
        List<Digest> choices = choices(newSelector(view, some, cluster.f()));
        if (!choices.isEmpty() && scheduler.chance(0.8)) {
          Digest batch = choices.contains(favourite) && scheduler.chance(0.7)
              ? favourite
              : scheduler.pick(choices);
          pqSets.prePrepare(view, new BatchRange(0, List.of(batch)));
          heldBatches.add(batch);
          voters.computeIfAbsent(batch, unused -> new ArrayList<>()).add(pqSets);
        }
      }
      return voters;
    }

    /**
     * Returns the existing batches that a faulty primary can make a backup vote for, and checks
     * that they cannot replace a committed batch. If the selector allows an empty base, the primary
     * can put any batch in the slot.
     */
    private List<Digest> choices(NewViewSelector selector) {
      boolean allowsEmptyBase = selector.allows(BatchRange.NONE);
      List<Digest> allowed = CLAIMABLE_BATCHES.stream()
          .filter(batch -> allowsEmptyBase || selector.allows(new BatchRange(0, List.of(batch))))
          .toList();
      committed.ifPresent(batch -> {
        check(allowed.stream().allMatch(batch::equals), "a committed batch can be replaced");
        choicesAfterACommit += allowed.size();
      });
      missingBatchesAllowed += selector.candidates(1).contains(MISSING_BATCH) ? 1 : 0;
      return allowed.stream().filter(BATCHES::contains).toList();
    }

    /**
     * Lets a batch prepare at some of its voters, and commit if it prepares at f+1 of them.
     * Together with the f Byzantine replicas, f+1 correct replicas are a quorum.
     */
    private void prepare(long view, Map<Digest, List<PqSets>> voters) {
      voters.forEach((batch, replicas) -> {
        if (replicas.size() > cluster.f()) {
          replicas.stream()
              .filter(pqSets -> scheduler.chance(0.5))
              .forEach(pqSets -> pqSets.prepare(0, 1));
          if (replicas.stream().filter(pqSets -> pqSets.hasPrepared(view, 1)).count()
              > cluster.f()) {
            committed = Optional.of(batch);
          }
        }
      });
    }

    /**
     * Returns a selector for the given correct VIEW-CHANGEs and some forged ones. Each Byzantine
     * replica sends either a forgery that they share, or its own.
     */
    private NewViewSelector newSelector(
        long view, List<ViewChange> correctViewChanges, int byzantineCount) {
      ViewChange common = forgeViewChange(view);
      return new NewViewSelector(
          cluster,
          Stream.concat(
                  correctViewChanges.stream(),
                  Stream.generate(() -> scheduler.chance(0.7) ? common : forgeViewChange(view))
                      .limit(byzantineCount))
              .toList());
    }

    private ViewChange forgeViewChange(long view) {
      if (view == 0 || scheduler.chance(0.3)) {
        return viewChange(view, List.of());
      }
      BatchInView claimed =
          new BatchInView(scheduler.random().nextLong(view), scheduler.pick(CLAIMABLE_BATCHES));
      return viewChange(
          view,
          List.of(
              new PqEntry(1, Optional.of(claimed), claimed, scheduler.random().nextLong(view))));
    }

    private void check(boolean holds, String failureMessage) {
      assertThat(holds)
          .as("%s, with f=%s on seed %s", failureMessage, cluster.f(), seed)
          .isTrue();
    }
  }

  private static ViewChange viewChange(long view, List<PqEntry> slots) {
    return new ViewChange(
        new ViewChangeBody(view, Optional.empty(), slots),
        new Signature(new ReplicaId(0), Bytes.EMPTY));
  }
}
