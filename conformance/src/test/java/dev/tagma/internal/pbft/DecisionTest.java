package dev.tagma.internal.pbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Past.Stamp;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.sim.SimKeys;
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
 * The decision procedure, in random walks of a model with one slot and no network. In each view
 * every correct replica may get a NEW-VIEW of its own, and the liars claim and vote for anything.
 */
class DecisionTest {
  private static final int WALKS = 1_500;
  private static final int VIEWS = 6;
  private static final List<Digest> BATCHES =
      List.of(Batch.NULL.digest(), Digest.of(Bytes.utf8("a")), Digest.of(Bytes.utf8("b")));
  private static final Digest PHANTOM = Digest.of(Bytes.utf8("nobody has it"));
  private static final List<Digest> CLAIMED =
      Stream.concat(BATCHES.stream(), Stream.of(PHANTOM)).toList();

  private int choicesAfterACommit;
  private int phantomsAllowed;

  @Test
  void aCommittedBatchIsTheOnlyChoiceAndAllCorrectReplicasTogetherAlwaysLeaveOne() {
    for (int f = 1; f <= 2; f++) {
      Cluster cluster =
          new SimKeys(ProtocolKind.PBFT, f, 0, Cadence.DEFAULT, UsigForm.HMAC).cluster();
      for (int seed = 0; seed < WALKS; seed++) {
        new Walk(cluster, seed).run();
      }
    }

    assertThat(choicesAfterACommit).isGreaterThan(WALKS);
    assertThat(phantomsAllowed).isGreaterThan(WALKS / 10);
  }

  private final class Walk {
    private final Cluster cluster;
    private final long seed;
    private final Scheduler dice;
    private final List<Memory> correct;
    private final Set<Digest> held = new HashSet<>();
    private Optional<Digest> committed = Optional.empty();

    Walk(Cluster cluster, long seed) {
      this.cluster = cluster;
      this.seed = seed;
      dice = new Scheduler(seed);
      correct = Stream.generate(Memory::new).limit(cluster.quorum()).toList();
    }

    void run() {
      for (long view = 0; view < VIEWS; view++) {
        long now = view;
        List<ViewChange> honest =
            correct.stream().map(memory -> shown(now, memory.above(0))).toList();
        check(
            decide(view, honest, dice.random().nextInt(cluster.f() + 1))
                .choose((slot, batch) -> held.contains(batch))
                .isPresent(),
            "no choice");
        prepare(view, vote(view, honest));
      }
    }

    private Map<Digest, List<Memory>> vote(long view, List<ViewChange> honest) {
      Map<Digest, List<Memory>> voters = new LinkedHashMap<>();
      Digest favourite = dice.pick(BATCHES);
      for (Memory memory : correct) {
        List<ViewChange> some = new ArrayList<>(honest);
        for (int left = dice.random().nextInt(cluster.f() + 1); left > 0; left--) {
          some.remove(dice.random().nextInt(some.size()));
        }
        List<Digest> choices = choices(decide(view, some, cluster.f()));
        if (!choices.isEmpty() && dice.chance(0.8)) {
          Digest batch =
              choices.contains(favourite) && dice.chance(0.7) ? favourite : dice.pick(choices);
          memory.prePrepare(view, new Run(0, List.of(batch)));
          held.add(batch);
          voters.computeIfAbsent(batch, unused -> new ArrayList<>()).add(memory);
        }
      }
      return voters;
    }

    /** Returns what a backup can be made to vote for. After an empty base that is anything. */
    private List<Digest> choices(Decision decision) {
      boolean free = decision.allows(Run.NONE);
      List<Digest> allowed = CLAIMED.stream()
          .filter(batch -> free || decision.allows(new Run(0, List.of(batch))))
          .toList();
      committed.ifPresent(batch -> {
        check(allowed.stream().allMatch(batch::equals), "a committed batch can be replaced");
        choicesAfterACommit += allowed.size();
      });
      phantomsAllowed += decision.candidates(1).contains(PHANTOM) ? 1 : 0;
      return allowed.stream().filter(BATCHES::contains).toList();
    }

    /** With the liars, f+1 correct replicas are a quorum. */
    private void prepare(long view, Map<Digest, List<Memory>> voters) {
      voters.forEach((batch, replicas) -> {
        if (replicas.size() > cluster.f()) {
          replicas.stream()
              .filter(memory -> dice.chance(0.5))
              .forEach(memory -> memory.prepare(0, 1));
          if (replicas.stream().filter(memory -> memory.hasPrepared(view, 1)).count()
              > cluster.f()) {
            committed = Optional.of(batch);
          }
        }
      });
    }

    /** The liars tell one lie together, or each its own. */
    private Decision decide(long view, List<ViewChange> honest, int liars) {
      ViewChange common = lie(view);
      return new Decision(
          cluster,
          Stream.concat(
                  honest.stream(),
                  Stream.generate(() -> dice.chance(0.7) ? common : lie(view)).limit(liars))
              .toList());
    }

    private ViewChange lie(long view) {
      if (view == 0 || dice.chance(0.3)) {
        return shown(view, List.of());
      }
      Stamp claim = new Stamp(dice.random().nextLong(view), dice.pick(CLAIMED));
      return shown(
          view, List.of(new Past(1, Optional.of(claim), claim, dice.random().nextLong(view))));
    }

    private void check(boolean holds, String otherwise) {
      assertThat(holds)
          .as("%s, with f=%s on seed %s", otherwise, cluster.f(), seed)
          .isTrue();
    }
  }

  private static ViewChange shown(long view, List<Past> slots) {
    return new ViewChange(
        new Shown(view, Optional.empty(), slots), new Signature(new ReplicaId(0), Bytes.EMPTY));
  }
}
