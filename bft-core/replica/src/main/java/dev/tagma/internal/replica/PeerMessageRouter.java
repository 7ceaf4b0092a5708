package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.ordering.PeerMessageHandler;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.recovery.KeyRenewalHandler;
import dev.tagma.internal.replica.recovery.RecoveryScheduler;
import dev.tagma.internal.replica.vouch.Voucher;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;

/**
 * Authenticates each kind of message from another replica, and posts it to the stage that handles
 * it.
 */
final class PeerMessageRouter {
  private static final int SIGNATURES_PER_TURN = 16;

  private final Keyring keyring;
  private final Verifiers verifiers;
  private final Stages stages;
  private final Voucher voucher;
  private final PeerMessageHandler ordering;
  private final KeyRenewalHandler keyRenewals;
  private final HandlerTable<PeerMessage> table;

  PeerMessageRouter(
      Keyring keyring,
      Verifiers verifiers,
      Stages stages,
      Voucher voucher,
      KeyRenewalHandler keyRenewals) {
    this.voucher = voucher;
    this.keyring = keyring;
    this.verifiers = verifiers;
    this.stages = stages;
    this.keyRenewals = keyRenewals;
    ordering = stages.ordering().peerMessages();
    RecoveryScheduler recoveries = keyRenewals.scheduler();
    table = HandlerTable.of(PeerMessage.class)
        .on(PeerMessage.Forward.class, this::onForward)
        .on(PeerMessage.Offer.class, withBatch(PeerMessage.Offer::batch, ordering::onOffer))
        .on(
            PeerMessage.CompactBatch.class,
            withBatch(PeerMessage.CompactBatch::rest, ordering::onCompactBatch))
        .on(PeerMessage.WantBatches.class, toOrdering(ordering::onWantBatches))
        .on(PeerMessage.WantHistory.class, toOrdering(ordering::onWantHistory))
        .on(PeerMessage.HistoryPart.class, toOrdering(ordering::onHistoryPart))
        .on(PeerMessage.RunningTime.class, toOrdering(ordering::onRunningTime))
        .on(PeerMessage.Lagging.class, toOrdering(ordering::onLagging))
        .on(PeerMessage.SteppingDown.class, toOrdering(ordering::onSteppingDown))
        .on(PeerMessage.AskToVouch.class, this::onAskToVouch)
        .on(PeerMessage.Vouched.class, this::onVouched)
        .on(PeerMessage.ReplyMacs.class, toOrdering(stages.collector()::onReplyMacs))
        .on(PeerMessage.Complained.class, this::onComplained)
        .on(PeerMessage.OfAbort.class, this::onAbortMessage)
        .on(PeerMessage.WantState.class, this::onWantState)
        .on(PeerMessage.StatePart.class, this::onStatePart)
        .on(PeerMessage.Endorsement.class, this::onEndorsement)
        .on(PeerMessage.NewKey.class, this::onNewKey)
        .on(PeerMessage.RenewalVoted.class, this::onRenewalVoted)
        .on(PeerMessage.AskToRecover.class, toOrdering(recoveries::onPermissionRequest))
        .on(PeerMessage.MayRecover.class, toOrdering(recoveries::onPermission))
        // Only a retiring replica waits for this.
        .ignoring(PeerMessage.HasState.class)
        .build();
  }

  void route(Link from, PeerMessage message, MemoryPermit permit) {
    table.dispatch(from, message, permit);
  }

  /**
   * Takes a part of a state transfer, which is the only message that a retiring replica may send.
   */
  void onStatePart(Link from, PeerMessage.StatePart part, MemoryPermit permit) {
    stages
        .checkpointStage()
        .post(
            from.peer(),
            permit.releasedAfter(() -> stages.checkpointer().onStatePart(from.peer(), part)));
  }

  /**
   * Returns a handler for a message that has nothing to authenticate, and goes to the ordering
   * stage.
   */
  private <T> HandlerTable.Handler<T> toOrdering(BiConsumer<ReplicaId, T> handler) {
    return (from, message, permit) ->
        postToOrdering(from, permit, () -> handler.accept(sender(from), message));
  }

  /**
   * Returns a handler for a message that goes to the ordering stage once all of its batch's
   * envelopes have been authenticated.
   */
  private <T> HandlerTable.Handler<T> withBatch(
      Function<T, Batch> batch, BiConsumer<ReplicaId, T> handler) {
    return (from, message, permit) -> authenticate(
        from,
        batch.apply(message).signatureChecks(keyring),
        0,
        permit,
        () -> handler.accept(sender(from), message));
  }

  /**
   * Runs signature checks from index {@code first} on, and then runs {@code event} on the ordering
   * stage. It checks {@link #SIGNATURES_PER_TURN} in each turn, or a peer could monopolise the
   * verifier by sending a full batch again and again.
   */
  private void authenticate(
      Link from, List<Runnable> checks, int first, MemoryPermit permit, Runnable event) {
    int end = Math.min(first + SIGNATURES_PER_TURN, checks.size());
    checks.subList(first, end).forEach(Runnable::run);
    if (end == checks.size()) {
      postToOrdering(from, permit, event);
    } else {
      verifiers
          .of(from)
          .continueWith(
              from.peer(),
              Verifiers.orReject(
                  from, permit, () -> authenticate(from, checks, end, permit, event)));
    }
  }

  private void onForward(Link from, PeerMessage.Forward forward, MemoryPermit permit) {
    forward.envelope().authenticate(keyring);
    stages.unlessExecuted(
        from.peer(),
        forward.envelope(),
        permit,
        () -> stages
            .ordering()
            .post(
                new Verifiers.ForwardsOf(from.peer()),
                permit.releasedAfter(() -> ordering.onForward(sender(from), forward))));
  }

  private void onAskToVouch(Link from, PeerMessage.AskToVouch ask, MemoryPermit permit) {
    from.send(voucher.answer(ask).encode());
    permit.release();
  }

  private void onVouched(Link from, PeerMessage.Vouched answer, MemoryPermit permit) {
    MalformedException.require(
        answer.vouch().signature().signer().equals(from.peer()), "it sent another replica's vouch");
    if (stages.intake().awaits(answer.list())) {
      answer.vouch().authenticate(keyring, answer.list());
      postToOrdering(from, permit, () -> stages.intake().onVouched(answer));
    } else {
      permit.release();
    }
  }

  private void onComplained(Link from, PeerMessage.Complained complained, MemoryPermit permit) {
    complained.complaints().forEach(complaint -> complaint.authenticate(keyring));
    postToOrdering(from, permit, () -> ordering.onComplained(complained));
  }

  private void onAbortMessage(Link from, PeerMessage.OfAbort abort, MemoryPermit permit) {
    abort.message().authenticate(keyring, sender(from));
    stages.execution().onAbortMessage(from.peer(), abort.message(), permit);
  }

  private void onWantState(Link from, PeerMessage.WantState want, MemoryPermit permit) {
    stages
        .serveStage()
        .post(
            from.peer(),
            permit.releasedAfter(
                () -> from.send(stages.stateServer().answer(from.peer(), want).encode())));
  }

  private void onEndorsement(Link from, PeerMessage.Endorsement endorsement, MemoryPermit permit) {
    Signature signature = endorsement.signature();
    MalformedException.require(
        signature.signer().equals(from.peer())
            && keyring.verify(
                from.peer(), SignatureDomain.HANDOVER, endorsement.closing(), signature.bytes()),
        "an endorsement is badly signed");
    postToOrdering(from, permit, () -> stages.epochCertificates().receive(endorsement));
  }

  private void onNewKey(Link from, PeerMessage.NewKey newKey, MemoryPermit permit) {
    keyRenewals.onNewKey(sender(from), newKey);
    permit.release();
  }

  private void onRenewalVoted(Link from, PeerMessage.RenewalVoted voted, MemoryPermit permit) {
    Envelope envelope = voted.envelope();
    MalformedException.require(
        envelope.header().client().equals(ClientId.of(sender(from))),
        "it sent another replica's renewal vote");
    envelope.authenticate(keyring);
    RenewalVote vote = RenewalVote.fromEnvelope(envelope, keyring.cluster());
    postToOrdering(from, permit, () -> keyRenewals.onRenewalVote(sender(from), envelope, vote));
  }

  private void postToOrdering(Link from, MemoryPermit permit, Runnable event) {
    stages.ordering().post(from.peer(), permit.releasedAfter(event));
  }

  private static ReplicaId sender(Link from) {
    return (ReplicaId) from.peer();
  }
}
