package dev.tagma.internal.minbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import dev.tagma.internal.protocol.HistorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Validates view-change evidence, and selects a new view's base as a pure function of the evidence
 * of f+1 replicas. See "view change operation" in section 4 of the MinBFT paper (Veronese et al.,
 * 2013). The paper's set S merges the requests of all VIEW-CHANGEs. This class selects one
 * replica's history instead, because the histories of different views can conflict.
 *
 * <p>The selection keeps every committed slot. If a slot committed, at least one of any f+1
 * replicas voted for it before its VIEW-CHANGE. That voter may be faulty, but it cannot hide the
 * vote: its stream has no gaps, and may be cut only at a truncation point that precedes all its
 * votes above its checkpoint. So the voter reports a checkpoint that covers the slot, or a history
 * that contains the slot. A history that outranks the voter's is either a longer history of the
 * same view, or contains the base of a later view, which kept the slot by this same argument.
 */
public final class NewViewSelector {
  /**
   * The history that one replica's view-change evidence reports.
   *
   * @param view the view in which the replica voted for {@code segment}. It has no meaning if the
   *     segment is empty
   * @param segment the reported slots, which start at the evidence's checkpoint
   */
  public record ReportedHistory(long view, HistorySegment segment) {}

  private NewViewSelector() {}

  /**
   * Returns the new view's base, from the highest reported checkpoint on. The highest checkpoint is
   * the one with the highest slot, whatever its view. Of the histories that pass through that
   * checkpoint, the base is the one of the highest view, and within that view the longest.
   */
  static HistorySegment selectBase(List<ReportedHistory> reports) {
    HistorySegment withHighestCheckpoint = Collections.max(
            reports, Comparator.comparingLong(reported -> reported.segment().start()))
        .segment();
    long slot = withHighestCheckpoint.start();
    return reports.stream()
        .filter(
            reported -> reported.segment().passesThrough(slot, withHighestCheckpoint.hashAt(slot)))
        .max(Comparator.comparingLong(ReportedHistory::view)
            .thenComparingLong(reported -> reported.segment().end()))
        .orElseThrow()
        .segment()
        .above(slot);
  }

  /**
   * Checks that evidence is complete and consistent, and returns the history that it reports. The
   * caller must have verified the evidence's checkpoint and confirm certificates, and may use the
   * result only after verifying its USIG certificates too.
   *
   * @throws MalformedException if the evidence must be ignored
   */
  public static ReportedHistory validate(ClusterConfig cluster, ViewChangeEvidence evidence) {
    long slot = evidence
        .checkpoint()
        .map(certificate -> certificate.checkpointId().slot())
        .orElse(cluster.startSlot());
    Digest historyHash = evidence
        .checkpoint()
        .map(certificate -> certificate.checkpointId().history())
        .orElseGet(cluster::startHistory);
    for (CheckpointCertificate certificate : evidence.checkpointCertificates()) {
      require(
          certificate.view() < evidence.view(),
          "it cites a checkpoint certificate of the new view, or a later one");
      require(
          certificate.checkpointId().slot() <= slot,
          "it cites a truncation point above its checkpoint");
    }
    List<StreamMessage> senderMessages = evidence.senderStream().messages();
    requireContiguous(cluster, evidence.sender(), evidence.senderStream());
    require(
        !senderMessages.isEmpty()
            && senderMessages
                .get(senderMessages.size() - 1)
                .equals(new ViewChange(evidence.view())),
        "its stream does not end with its VIEW-CHANGE");
    require(
        Stream.concat(
                senderMessages.stream().limit(senderMessages.size() - 1L),
                evidence.primaryStream().messages().stream())
            .allMatch(message -> message.view() < evidence.view()),
        "it cites a message of the new view, or a later one");

    // The primary's stream must be contiguous even if the reported history does not need it. Each
    // USIG certificate in it will be verified, so a faulty sender could otherwise waste this
    // replica's time by repeating a bundle.
    List<CertifiedBundle> primaryBundles = evidence.primaryStream().bundles();
    for (int i = 1; i < primaryBundles.size(); i++) {
      require(
          primaryBundles.get(i).bundle().counter()
              == primaryBundles.get(i - 1).bundle().counter() + 1,
          "it shows a stream with a gap");
    }
    HistorySegment checkpointOnly = new HistorySegment(slot, historyHash, List.of());
    return evidence
        .senderStream()
        .highestVote(slot)
        .map(vote -> new ReportedHistory(
            vote.view(), reportedHistory(cluster, evidence, vote, checkpointOnly)))
        .orElse(new ReportedHistory(0, checkpointOnly));
  }

  /**
   * Rebuilds the history that the sender's highest vote covers: the base of the vote's view, and
   * then the primary's first PREPARE for each further slot. The history ends early at a PREPARE
   * that breaks the hash chain.
   *
   * @param checkpoint an empty segment at the evidence's checkpoint
   */
  private static HistorySegment reportedHistory(
      ClusterConfig cluster, ViewChangeEvidence evidence, Vote vote, HistorySegment checkpoint) {
    long slot = checkpoint.start();
    require(
        evidence
            .confirmCertificate()
            .filter(voted -> voted.view() == vote.view())
            .isPresent(),
        "it lacks the confirm certificate of its highest vote's view");
    HistorySegment base = evidence.confirmCertificate().orElseThrow().base();
    require(vote.slot() >= base.end(), "its highest vote is below its view's base");
    require(
        vote.slot() <= slot + cluster.checkpointInterval().window(),
        "its highest vote is above its window");
    require(base.start() <= slot, "it leaves out a part of the base");
    if (base.end() > slot && !base.passesThrough(slot, checkpoint.hashAt(slot))) {
      // The base conflicts with the stable checkpoint, so a later view has replaced it. No slot of
      // this view's history above the checkpoint can have committed.
      return checkpoint;
    }
    HistorySegment start = base.end() > slot ? base.above(slot) : checkpoint;
    List<Digest> batches = new ArrayList<>(start.batches());
    Digest historyHash = start.hashAt(start.end());
    Map<Long, Prepare> prepares = vote.slot() > start.end()
        ? firstPrepares(cluster, evidence.primaryStream(), vote.view())
        : Map.of();
    for (long next = start.end() + 1; next <= vote.slot(); next++) {
      Prepare prepare = prepares.get(next);
      if (prepare == null) {
        throw new MalformedException("it lacks a PREPARE that its highest vote covers");
      }
      historyHash = Position.extend(historyHash, prepare.batch());
      if (!historyHash.equals(prepare.position().history())) {
        break;
      }
      batches.add(prepare.batch());
    }
    return new HistorySegment(slot, checkpoint.hashAt(slot), batches);
  }

  /**
   * Returns, by slot, the first PREPARE of a view in the stream of that view's primary. A void
   * PREPARE counts as missing, since no correct replica has voted for its slot, or a later slot, in
   * that view.
   */
  private static Map<Long, Prepare> firstPrepares(
      ClusterConfig cluster, ViewChangeEvidence.StreamExcerpt stream, long view) {
    requireContiguous(cluster, cluster.primary(view), stream);
    Map<Long, Prepare> first = new HashMap<>();
    for (Vote vote : stream.votes()) {
      if (vote instanceof Prepare prepare && prepare.view() == view) {
        first.putIfAbsent(prepare.slot(), prepare);
      }
    }
    return first;
  }

  /**
   * Requires an excerpt to hold only its owner's bundles, with consecutive counter values that
   * begin right after the truncation point or the epoch's start value, whichever is higher. A gap
   * could hide a vote (MinBFT paper, section 4, conditions 2 and 3 for a VIEW-CHANGE).
   */
  private static void requireContiguous(
      ClusterConfig cluster, ReplicaId owner, ViewChangeEvidence.StreamExcerpt stream) {
    long counter = Math.max(
        cluster.member(owner).usigStart(),
        stream
            .truncationCertificate()
            .map(certificate -> certificate.truncationPoint(owner, cluster.f()))
            .orElse(0L));
    for (CertifiedBundle each : stream.bundles()) {
      require(each.bundle().sender().equals(owner), "it shows a bundle of another stream");
      require(each.bundle().counter() == ++counter, "it shows a stream with a gap");
    }
  }
}
