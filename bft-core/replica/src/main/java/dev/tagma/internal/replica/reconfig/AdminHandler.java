package dev.tagma.internal.replica.reconfig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.replica.checkpoint.StateServer;
import dev.tagma.internal.replica.env.Supervisor;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.text.Text;

/**
 * The handler of the messages that an admin sends to one replica without having them ordered. It
 * runs on the stage that serves state transfers. Messages about aborts go to the execution stage
 * instead.
 */
public record AdminHandler(
    ReplicaId self,
    Keyring keyring,
    EpochChain epochs,
    Supervisor supervisor,
    StateServer server,
    OrderingStage ordering) {
  public void onAskReady(Link admin, AdminMessage.AskReady ask, MemoryPermit permit) {
    String objection = objection(ask.change());
    ordering.post(
        admin.peer(),
        permit.releasedAfter(() -> ordering.prepareStartValues(
            ask.lastSlot(),
            counters ->
                admin.send(new AdminMessage.Ready(ask.lastSlot(), objection, counters).encode()))));
  }

  public void onStepDown(Link admin, AdminMessage.StepDown step, MemoryPermit permit) {
    ordering.post(admin.peer(), permit.releasedAfter(() -> {
      if (step.epoch() == keyring.cluster().epoch()) {
        ordering.complainIfInView(step.view(), "an admin has asked for another primary");
      }
    }));
  }

  public void onAskState(Link admin, AdminMessage.AskState ask, MemoryPermit permit) {
    answer(admin, new AdminMessage.StatePieces(server.answer(admin.peer(), ask.want())), permit);
  }

  public void onAskEpochs(Link admin, AdminMessage.AskEpochs ask, MemoryPermit permit) {
    answer(admin, AdminMessage.EpochRecords.of(epochs, ask.from()), permit);
  }

  public void onAskRecovery(Link admin, AdminMessage.AskRecovery ask, MemoryPermit permit) {
    answer(admin, supervisor.recovery().onAsked(ask), permit);
  }

  public void onAskCheckpoints(Link admin, MemoryPermit permit) {
    answer(
        admin,
        new AdminMessage.StoredCheckpoints(server.recent().stream()
            .map(checkpoint -> new AdminMessage.StoredCheckpoints.SignedCheckpoint(
                checkpoint, Signature.of(keyring, self, SignatureDomain.STORED, checkpoint)))
            .toList()),
        permit);
  }

  private static void answer(Link admin, AdminMessage answer, MemoryPermit permit) {
    admin.send(answer.encode());
    permit.release();
  }

  /**
   * Returns why this replica could not run under a changed configuration, or an empty string if it
   * could.
   */
  private String objection(ConfigChange change) {
    try {
      return supervisor
          .objection(change.applyTo(keyring.cluster()))
          .map(Text::printable)
          .orElse("");
    } catch (ConfigException e) {
      return Text.reason(e);
    }
  }
}
