package dev.tagma.internal.minbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Header.Prepare;
import dev.tagma.internal.minbft.Header.ViewChange;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Trail;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Chooses a new view's base, as a pure function of f+1 replicas' evidence.
 *
 * <p>If a slot committed, one of any f+1 replicas voted for it, before its VIEW-CHANGE. That
 * witness may be faulty, but it cannot hide the vote: its stream has no gaps, and may be cut only
 * at a mark that no vote above its checkpoint precedes. So it shows a checkpoint that covers the
 * slot, or a log that has it. Any log that outranks that one is the same view's and longer, or
 * contains the base of a later view, which kept the slot for this same reason.
 */
public final class BaseChoice {
  /**
   * What one replica's evidence shows.
   *
   * @param log starts at its checkpoint
   * @param view of the log, if that is not empty
   */
  public record Shown(long view, Trail log) {}

  private BaseChoice() {}

  static Trail choose(List<Shown> all) {
    Trail highest = Collections.max(
            all, Comparator.comparingLong(shown -> shown.log().start()))
        .log();
    long slot = highest.start();
    return all.stream()
        .filter(shown -> shown.log().passesThrough(slot, highest.hashAt(slot)))
        .max(Comparator.comparingLong(Shown::view)
            .thenComparingLong(shown -> shown.log().end()))
        .orElseThrow()
        .log()
        .above(slot);
  }

  /**
   * Judges evidence whose certificates are good. The result counts only if its UIs are too.
   *
   * @throws MalformedException if it is to be ignored
   */
  public static Shown judge(Cluster cluster, Evidence evidence) {
    long slot =
        evidence.checkpoint().map(proof -> proof.snapshot().slot()).orElse(cluster.startSlot());
    Digest history = evidence
        .checkpoint()
        .map(proof -> proof.snapshot().history())
        .orElseGet(cluster::startHistory);
    for (Proof proof : evidence.proofs()) {
      require(proof.view() < evidence.view(), "it cites a proof of the new view, or a later one");
      require(proof.snapshot().slot() <= slot, "it cites a mark above its checkpoint");
    }
    List<Header> own = evidence.own().headers();
    requireWhole(cluster, evidence.sender(), evidence.own());
    require(
        !own.isEmpty() && own.get(own.size() - 1).equals(new ViewChange(evidence.view())),
        "its stream does not end with its VIEW-CHANGE");
    require(
        Stream.concat(own.stream().limit(own.size() - 1L), evidence.primary().headers().stream())
            .allMatch(header -> header.view() < evidence.view()),
        "it cites a message of the new view, or a later one");

    // Also where it is not needed, since each of its UIs will be checked.
    List<Certified> primary = evidence.primary().bundles();
    for (int i = 1; i < primary.size(); i++) {
      require(
          primary.get(i).bundle().counter() == primary.get(i - 1).bundle().counter() + 1,
          "it shows a stream with a gap");
    }
    Trail nothing = new Trail(slot, history, List.of());
    return evidence
        .own()
        .highestVote(slot)
        .map(vote -> new Shown(vote.view(), shownLog(cluster, evidence, vote, nothing)))
        .orElse(new Shown(0, nothing));
  }

  private static Trail shownLog(Cluster cluster, Evidence evidence, Vote vote, Trail checkpoint) {
    long slot = checkpoint.start();
    require(
        evidence.voted().filter(voted -> voted.view() == vote.view()).isPresent(),
        "it lacks the certificate of its highest vote's view");
    Trail base = evidence.voted().orElseThrow().base();
    require(vote.slot() >= base.end(), "its highest vote is below its view's base");
    require(
        vote.slot() <= slot + cluster.cadence().window(), "its highest vote is above its window");
    require(base.start() <= slot, "it leaves out a part of the base");
    if (base.end() > slot && !base.passesThrough(slot, checkpoint.hashAt(slot))) {
      // A later view has made something else stable, so nothing of this log above there can have
      // committed.
      return checkpoint;
    }
    Trail start = base.end() > slot ? base.above(slot) : checkpoint;
    List<Digest> batches = new ArrayList<>(start.batches());
    Digest history = start.hashAt(start.end());
    Map<Long, Prepare> prepares = vote.slot() > start.end()
        ? firstPrepares(cluster, evidence.primary(), vote.view())
        : Map.of();
    for (long next = start.end() + 1; next <= vote.slot(); next++) {
      Prepare prepare = prepares.get(next);
      if (prepare == null) {
        throw new MalformedException("it lacks a PREPARE that its highest vote covers");
      }
      history = Position.extend(history, prepare.batch());
      if (!history.equals(prepare.position().history())) {
        break;
      }
      batches.add(prepare.batch());
    }
    return new Trail(slot, checkpoint.hashAt(slot), batches);
  }

  /** A void PREPARE counts as missing. No correct replica has voted past one. */
  private static Map<Long, Prepare> firstPrepares(
      Cluster cluster, Evidence.Excerpt stream, long view) {
    requireWhole(cluster, cluster.primary(view), stream);
    Map<Long, Prepare> first = new HashMap<>();
    for (Vote vote : stream.votes()) {
      if (vote instanceof Prepare prepare && prepare.view() == view) {
        first.putIfAbsent(prepare.slot(), prepare);
      }
    }
    return first;
  }

  private static void requireWhole(Cluster cluster, ReplicaId owner, Evidence.Excerpt stream) {
    long counter = Math.max(
        cluster.member(owner).usigStart(),
        stream.mark().map(proof -> proof.mark(owner, cluster.f())).orElse(0L));
    for (Certified each : stream.bundles()) {
      require(each.bundle().sender().equals(owner), "it shows a bundle of another stream");
      require(each.bundle().counter() == ++counter, "it shows a stream with a gap");
    }
  }
}
