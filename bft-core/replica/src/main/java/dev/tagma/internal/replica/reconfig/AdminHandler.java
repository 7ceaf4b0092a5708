package dev.tagma.internal.replica.reconfig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.replica.checkpoint.StateServer;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.text.Text;
import java.util.Optional;

/**
 * The handler of the messages that an admin sends to one replica without having them ordered. It
 * runs on the stage that serves state transfers. Messages about aborts go to the execution stage
 * instead.
 */
public record AdminHandler(
    ReplicaId self,
    Keyring keyring,
    Environment.Supervisor supervisor,
    StateServer server,
    OrderingStage ordering) {
  /** Handles an admin's message, and then runs {@code done}, possibly on the ordering stage. */
  public void handle(Link admin, AdminMessage message, Runnable done) {
    if (message instanceof AdminMessage.AskReady ask) {
      String objection = objection(ask.change());
      postToOrderingStage(
          admin,
          done,
          () -> ordering.prepareStartValues(
              ask.lastSlot(),
              counters -> admin.send(
                  new AdminMessage.Ready(ask.lastSlot(), objection, counters).encode())));
    } else if (message instanceof AdminMessage.StepDown step
        && step.epoch() == keyring.cluster().epoch()) {
      postToOrderingStage(
          admin,
          done,
          () -> ordering.complainIfInView(step.view(), "an admin has asked for another primary"));
    } else {
      answer(admin, message).ifPresent(answer -> admin.send(answer.encode()));
      done.run();
    }
  }

  private Optional<AdminMessage> answer(Link admin, AdminMessage message) {
    if (message instanceof AdminMessage.AskState want) {
      return Optional.of(new AdminMessage.StatePieces(server.answer(admin.peer(), want.want())));
    }
    if (message instanceof AdminMessage.AskRecovery ask) {
      return Optional.of(supervisor.recovery().onAsked(ask));
    }
    if (message instanceof AdminMessage.AskCheckpoints) {
      return Optional.of(new AdminMessage.StoredCheckpoints(server.recent().stream()
          .map(checkpoint -> new AdminMessage.StoredCheckpoints.SignedCheckpoint(
              checkpoint, Signature.of(keyring, self, SignatureDomain.STORED, checkpoint)))
          .toList()));
    }
    return Optional.empty();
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

  private void postToOrderingStage(Link admin, Runnable done, Runnable event) {
    ordering.post(admin.peer(), () -> {
      event.run();
      done.run();
    });
  }
}
