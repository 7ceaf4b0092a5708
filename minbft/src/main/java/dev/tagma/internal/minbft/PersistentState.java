package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.TrustedCounter;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * The protocol state that a replica carries from one view into the next, and rebuilds from its log
 * at a start.
 */
record PersistentState(
    Streams streams,
    OwnStream ownStream,
    MinBftCheckpoints checkpoints,
    ConfirmCertificateStore confirmCertificates) {
  static PersistentState empty(Host host, TrustedCounter counter) {
    Streams streams = new Streams(host.cluster());
    return new PersistentState(
        streams,
        new OwnStream(host, counter, streams.of(host.self())),
        new MinBftCheckpoints(host, streams),
        new ConfirmCertificateStore(host.cluster()));
  }

  /**
   * Applies one record of the log at a start. The caller handles {@link LogRecord.ViewEntered}
   * records itself.
   */
  void replay(Host host, LogRecord logRecord) {
    if (logRecord instanceof LogRecord.UncertifiedBundle uncertified) {
      ownStream.replay(uncertified.bundle(), false);
    } else if (logRecord instanceof LogRecord.QueuedBundle queued) {
      ownStream.replayQueued(queued.bundle());
    } else if (logRecord instanceof LogRecord.BundleRetention retention) {
      ownStream.carryOver().addRetention(retention);
    } else if (logRecord instanceof LogRecord.CarryOverPlaceholder carried
        && carried.placeholder() instanceof CertifiedBundle placeholder) {
      ownStream.carryOver().add(placeholder);
    } else if (logRecord instanceof LogRecord.RetainedMessage retained
        && retained.message() instanceof CheckpointCertificate certificate) {
      checkpoints.apply(certificate);
      streams.all().forEach(ReplicaStream::resumeAtTruncationPoint);
    } else if (logRecord instanceof LogRecord.RetainedMessage retained
        && retained.message() instanceof ConfirmCertificate confirmCertificate) {
      confirmCertificates.add(confirmCertificate);
    } else if (logRecord instanceof LogRecord.RetainedMessage retained
        && retained.message() instanceof CertifiedBundle certified) {
      streams.of(certified.bundle().sender()).buffer(certified);
      if (certified.bundle().sender().equals(host.self())) {
        ownStream.replay(certified.bundle(), true);
        ownStream.carryOver().add(certified);
      }
    }
  }

  /**
   * Logs again all that this replica's next view-change evidence could include, so that older log
   * records can be dropped. That covers the stream of the primary of its last vote's view, and also
   * the stream of the current view's primary, in case the replica votes in this view first.
   */
  void logAgain(Host host, long view) {
    Set<Message> needed = new LinkedHashSet<>();
    checkpoints.stableCertificate().ifPresent(needed::add);
    needed.addAll(confirmCertificates.prune(ownStream.lastVote(), checkpoints.stableSlot()));
    streams.all().forEach(ReplicaStream::resetLogged);
    ClusterConfig cluster = host.cluster();
    for (ReplicaId owner : List.of(
        host.self(),
        cluster.primary(view),
        cluster.primary(ownStream.lastVote().map(Vote::view).orElse(view)))) {
      needed.addAll(streams.of(owner).drainUnlogged());
    }
    needed.forEach(message -> host.log().writeLazily(new LogRecord.RetainedMessage(message)));
    ownStream.carryOver().logAgain(host.log());
    ownStream.logUncertified();
  }

  /**
   * Builds this replica's view-change evidence for a view. The VIEW-CHANGE for that view must be
   * the last message that the replica has certified, apart from any NEW-KEY.
   */
  ViewChangeEvidence buildEvidence(Host host, long view) {
    long stableSlot = checkpoints.stableSlot();
    ViewChangeEvidence.StreamExcerpt senderStream = streams
        .of(host.self())
        .excerpt(bundle -> bundle.counter() <= ownStream.lastMessageCounter());
    Optional<Vote> vote = senderStream.highestVote(stableSlot);
    Optional<ConfirmCertificate> votedViewCertificate = vote.map(
        highest -> confirmCertificates.forView(highest.view()).orElseThrow().above(stableSlot));
    ViewChangeEvidence.StreamExcerpt primaryStream = votedViewCertificate
        .filter(confirmCertificate -> vote.orElseThrow().slot()
            > Math.max(stableSlot, confirmCertificate.base().end()))
        .map(confirmCertificate -> streams
            .of(host.cluster().primary(confirmCertificate.view()))
            .excerpt(bundle -> bundle.view() <= confirmCertificate.view()))
        .orElse(ViewChangeEvidence.StreamExcerpt.NONE);
    return new ViewChangeEvidence(
        host.self(),
        view,
        checkpoints.stableCertificate(),
        senderStream,
        votedViewCertificate,
        primaryStream);
  }
}
