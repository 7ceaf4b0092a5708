package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.minbft.ViewChangeEvidence;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.protocol.ProtocolKit;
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
 * Forges view-change evidence that tries to hide a Byzantine replica's votes. It combines real
 * certificates and bundles of any age at random, and sometimes cuts bundles out.
 */
final class EvidenceForger {
  private static final int REMEMBERED_CERTIFICATES = 12;

  /**
   * The most that a connection carries, less room for the message's tags. The Byzantine replica's
   * own stream can be longer, since it keeps to no limit.
   */
  private static final int MAX_EVIDENCE_BYTES = Limits.FRAME_BYTES - 16;

  private final ProtocolKit.StolenCredentials credentials;
  private final ClusterConfig cluster;
  private final Scheduler scheduler;
  /** The Byzantine replica's own stream, to which {@link MessageForger} keeps adding. */
  private final List<CertifiedBundle> ownBundles;

  private final Map<ReplicaId, NavigableMap<Long, CertifiedBundle>> observedStreams =
      new HashMap<>();
  private final List<CheckpointCertificate> checkpointCertificates = new ArrayList<>();
  private final Map<Long, ConfirmCertificate> confirmCertificates = new HashMap<>();
  private final List<ViewChangeEvidence> observedEvidence = new ArrayList<>();

  EvidenceForger(ProtocolKit.StolenCredentials credentials, List<CertifiedBundle> ownBundles) {
    this.credentials = credentials;
    this.ownBundles = ownBundles;
    cluster = credentials.keyring().cluster();
    scheduler = credentials.scheduler();
    confirmCertificates.put(0L, ConfirmCertificate.ofFirstView(cluster));
  }

  /** Remembers a received message as material for forgeries. */
  void observe(Message message) {
    if (message instanceof CertifiedBundle certified) {
      streamOf(certified.bundle().sender()).put(certified.bundle().counter(), certified);
    } else if (message instanceof ConfirmCertificate confirmCertificate) {
      confirmCertificates.putIfAbsent(confirmCertificate.view(), confirmCertificate);
    } else if (message instanceof ViewChangeEvidence evidence) {
      observedEvidence.add(evidence);
    } else if (message instanceof CheckpointCertificate certificate
        && !checkpointCertificates.contains(certificate)) {
      checkpointCertificates.add(certificate);
      checkpointCertificates
          .subList(0, Math.max(0, checkpointCertificates.size() - REMEMBERED_CERTIFICATES))
          .clear();
    }
  }

  /**
   * Returns the digest of a random piece of received evidence for a view, for a forged NEW-VIEW to
   * name.
   */
  Optional<Digest> anyObservedDigest(long view) {
    return pick(observedEvidence.stream()
            .filter(evidence -> evidence.view() == view)
            .toList())
        .map(ViewChangeEvidence::digest);
  }

  /**
   * Forges evidence for a random one of the VIEW-CHANGEs that this replica has certified for a
   * view. The result is empty if it has certified none, or if the forgery is too large to send.
   */
  Optional<ViewChangeEvidence> forge(long view) {
    return pick(ownBundles.stream()
            .filter(each -> each.bundle().messages().contains(new ViewChange(view)))
            .toList())
        .map(change -> forge(view, change.bundle().counter()))
        .filter(evidence -> evidence.encode().length < MAX_EVIDENCE_BYTES);
  }

  private ViewChangeEvidence forge(long view, long counter) {
    List<CheckpointCertificate> usable = checkpointCertificates.stream()
        .filter(certificate -> certificate.view() < view || scheduler.chance(0.1))
        .toList();
    Optional<CheckpointCertificate> checkpoint = pick(usable);
    long slot = checkpoint
        .map(certificate -> certificate.checkpointId().slot())
        .orElse(cluster.startSlot());
    ViewChangeEvidence.StreamExcerpt senderStream = excerpt(
        credentials.id(),
        scheduler.chance(0.3) ? pick(usable) : checkpoint,
        bundle -> bundle.counter() <= counter);
    Optional<ConfirmCertificate> votedViewCertificate = senderStream
        .highestVote(slot)
        .map(vote -> confirmCertificates.get(scheduler.chance(0.1) ? 0 : vote.view()));
    ViewChangeEvidence.StreamExcerpt primaryStream = votedViewCertificate
        .map(confirmCertificate -> excerpt(
            cluster.primary(confirmCertificate.view()),
            scheduler.chance(0.3) ? pick(usable) : checkpoint,
            bundle -> bundle.view() < view))
        .orElse(ViewChangeEvidence.StreamExcerpt.NONE);
    return new ViewChangeEvidence(
        credentials.id(), view, checkpoint, senderStream, votedViewCertificate, primaryStream);
  }

  private ViewChangeEvidence.StreamExcerpt excerpt(
      ReplicaId owner, Optional<CheckpointCertificate> certificate, Predicate<Bundle> include) {
    long truncationPoint =
        certificate.map(known -> known.truncationPoint(owner, cluster.f())).orElse(0L);
    Stream<CertifiedBundle> all = owner.equals(credentials.id())
        ? ownBundles.stream().filter(each -> each.bundle().counter() > truncationPoint)
        : streamOf(owner).tailMap(truncationPoint, false).values().stream();
    List<CertifiedBundle> bundles =
        new ArrayList<>(all.takeWhile(each -> include.test(each.bundle())).toList());
    if (bundles.size() > 1 && scheduler.chance(0.3)) {
      // Cut out a run of bundles at the end of the excerpt, which hides the latest votes, or at its
      // start. The cut at the end may spare the very last bundle.
      int cut = scheduler.random().nextInt(bundles.size() - 1);
      (scheduler.chance(0.7)
              ? bundles.subList(cut, bundles.size() - scheduler.random().nextInt(2))
              : bundles.subList(0, cut + 1))
          .clear();
    }
    return new ViewChangeEvidence.StreamExcerpt(certificate, bundles);
  }

  private NavigableMap<Long, CertifiedBundle> streamOf(ReplicaId owner) {
    return observedStreams.computeIfAbsent(owner, unused -> new TreeMap<>());
  }

  private <T> Optional<T> pick(List<T> choices) {
    return choices.isEmpty() ? Optional.empty() : Optional.of(scheduler.pick(choices));
  }
}
