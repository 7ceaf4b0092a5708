package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.reconfig.AdminHandler;
import dev.tagma.internal.replica.reply.ExecutionStage;
import dev.tagma.internal.replica.vouch.ClientKeys;
import java.util.function.BiConsumer;

/**
 * Decodes each message from a client or an admin, checks any signature in it, and posts it to the
 * stage that handles it. Only an admin may send an admin's messages, except that a client with the
 * role {@code backup} may send those of a backup.
 */
final class ClientMessageRouter {
  private final Keyring keyring;
  private final Verifiers verifiers;
  private final Stages stages;
  private final ClientKeys clientKeys;
  private final HandlerTable<ToReplica> fromClients;
  private final HandlerTable<AdminMessage> fromAdmins;

  ClientMessageRouter(
      Keyring keyring,
      Verifiers verifiers,
      Stages stages,
      ClientKeys clientKeys,
      AdminHandler admin) {
    this.clientKeys = clientKeys;
    this.keyring = keyring;
    this.verifiers = verifiers;
    this.stages = stages;
    ExecutionStage execution = stages.execution();
    fromClients = HandlerTable.of(ToReplica.class)
        .on(ToReplica.Submit.class, this::onSubmit)
        .on(ToReplica.SubmitToAll.class, this::onSubmitToAll)
        .on(ToReplica.Read.class, this::onRead)
        .on(ToReplica.Attach.class, toExecution(this::onAttach))
        .on(ToReplica.AskReply.class, toExecution(execution::onAskReply))
        .on(ToReplica.AskStatus.class, toExecution((from, ask) -> execution.sendStatus(from)))
        .build();
    fromAdmins = HandlerTable.of(AdminMessage.class)
        .on(AdminMessage.AskReady.class, toServeStage(admin::onAskReady))
        .on(AdminMessage.StepDown.class, toServeStage(admin::onStepDown))
        .on(AdminMessage.AskState.class, toServeStage(admin::onAskState))
        .on(
            AdminMessage.AskCheckpoints.class,
            toServeStage((from, ask, permit) -> admin.onAskCheckpoints(from, permit)))
        .on(AdminMessage.AskEpochs.class, toServeStage(admin::onAskEpochs))
        .on(AdminMessage.AskRecovery.class, toServeStage(admin::onAskRecovery))
        .on(AdminMessage.AskRecoveryGrant.class, toServeStage(admin::onAskRecoveryGrant))
        .on(AdminMessage.AskStuck.class, toExecution((from, ask) -> execution.onAdminAsks(from)))
        .on(AdminMessage.DecideAbort.class, this::onDecideAbort)
        .on(AdminMessage.AskAbortApprovals.class, toExecution(execution::onAdminAsksApprovals))
        // These are a replica's answers to an admin.
        .ignoring(AdminMessage.Ready.class)
        .ignoring(AdminMessage.StatePieces.class)
        .ignoring(AdminMessage.EpochRecords.class)
        .ignoring(AdminMessage.StoredCheckpoints.class)
        .ignoring(AdminMessage.RecoveryState.class)
        .ignoring(AdminMessage.RecoveryGrant.class)
        .ignoring(AdminMessage.StuckReport.class)
        .ignoring(AdminMessage.AbortOutcome.class)
        .ignoring(AdminMessage.AbortApprovals.class)
        .build();
  }

  void route(Link from, byte[] message, MemoryPermit permit) {
    if (new Decoder(message).peek() == AdminMessage.ADMIN) {
      boolean isAdmin = keyring.cluster().isAdmin(from.peer());
      MalformedException.require(
          keyring.cluster().isAdminOrBackup(from.peer()), "it is not an admin");
      AdminMessage decoded = Decoder.decode(message, AdminMessage::read);
      MalformedException.require(
          isAdmin
              || decoded instanceof AdminMessage.AskCheckpoints
              || decoded instanceof AdminMessage.AskEpochs
              || decoded instanceof AdminMessage.AskState,
          "it may only take backups");
      fromAdmins.dispatch(from, decoded, permit);
    } else {
      fromClients.dispatch(from, Decoder.decode(message, ToReplica::read), permit);
    }
  }

  private <T> HandlerTable.Handler<T> toExecution(BiConsumer<Link, T> handler) {
    return (from, message, permit) -> stages
        .execution()
        .stage()
        .post(from.peer(), permit.releasedAfter(() -> handler.accept(from, message)));
  }

  private <T> HandlerTable.Handler<T> toServeStage(HandlerTable.Handler<T> handler) {
    return (from, message, permit) ->
        stages.serveStage().post(from.peer(), () -> handler.handle(from, message, permit));
  }

  private void onAttach(Link from, ToReplica.Attach attach) {
    stages.execution().replyRouter().attach(from, attach);
    from.send(new ToClient.Key(clientKeys.of((ClientId) from.peer()).secret()).encode());
  }

  private void onSubmit(Link from, ToReplica.Submit submit, MemoryPermit permit) {
    if (mayBeVouchedFor(submit) && stages.intake().policy().wantsEnvelope()) {
      requireOwn(from, submit.envelope());
      verifiers.coalescerOf(from).add(() -> stages.intake().addUnchecked(from, submit, permit));
      return;
    }
    Runnable request = checkEnvelope(from, submit.envelope(), false, permit);
    if (submit.retry()) {
      stages.unlessExecuted(
          from.peer(),
          submit.envelope(),
          permit,
          () -> stages.ordering().post(from.peer(), request));
    } else {
      addChecked(from, request);
    }
  }

  private void onSubmitToAll(Link from, ToReplica.SubmitToAll submit, MemoryPermit permit) {
    addChecked(from, checkEnvelope(from, submit.envelope(), true, permit));
  }

  private boolean mayBeVouchedFor(ToReplica.Submit submit) {
    return !submit.retry()
        && submit.macs().size() == keyring.cluster().size() * MacKey.MAC_BYTES
        && EnvelopeId.mayBeVouchedFor(submit.envelope().header().client(), keyring.cluster());
  }

  private void addChecked(Link from, Runnable request) {
    verifiers.coalescerOf(from).add(() -> stages.intake().addChecked(from, request));
  }

  private void onRead(Link from, ToReplica.Read read, MemoryPermit permit) {
    stages
        .execution()
        .stage()
        .post(from.peer(), () -> stages.execution().onRead(from, read, permit));
  }

  private void onDecideAbort(Link from, AdminMessage.DecideAbort decide, MemoryPermit permit) {
    // An admin could otherwise replace another's latest approval by an earlier one.
    MalformedException.require(
        decide.approval().admin().equals(from.peer()), "it sent another admin's approval");
    decide.approval().require(keyring);
    stages
        .execution()
        .stage()
        .post(
            from.peer(),
            permit.releasedAfter(() -> stages.execution().onAdminDecides(from, decide)));
  }

  /**
   * Checks that an envelope belongs to the client that sent it and is validly signed. Returns the
   * task that gives the envelope to the ordering stage.
   */
  private Runnable checkEnvelope(
      Link from, Envelope envelope, boolean sentToAll, MemoryPermit permit) {
    requireOwn(from, envelope);
    stages.intake().policy().checkSignature(envelope, keyring);
    return () -> stages.ordering().onRequest(envelope, sentToAll, permit);
  }

  private static void requireOwn(Link from, Envelope envelope) {
    MalformedException.require(
        envelope.header().client().equals(from.peer()), "it sent another client's envelope");
  }
}
