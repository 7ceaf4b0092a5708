package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Optional;

/** Answers an admin's unordered messages, on the stage that serves state. */
record AdminDesk(
    ReplicaId self,
    Keyring keyring,
    Environment.Keeper keeper,
    StateServer server,
    Orderer orderer) {
  void take(Link admin, AdminMessage message, Runnable done) {
    if (message instanceof AdminMessage.AskReady ask) {
      String objection = objection(ask.change());
      order(
          admin,
          done,
          () -> orderer.holdCounters(
              ask.lastSlot(),
              counters -> admin.send(
                  new AdminMessage.Ready(ask.lastSlot(), objection, counters).encode())));
    } else if (message instanceof AdminMessage.StepDown step
        && step.epoch() == keyring.cluster().epoch()) {
      order(
          admin,
          done,
          () -> orderer.stepDown(step.view(), "an admin has asked for another primary"));
    } else {
      answer(admin, message).ifPresent(answer -> admin.send(answer.encode()));
      done.run();
    }
  }

  private Optional<AdminMessage> answer(Link admin, AdminMessage message) {
    if (message instanceof AdminMessage.Want want) {
      return Optional.of(new AdminMessage.Part(server.answer(admin.peer(), want.want())));
    }
    if (message instanceof AdminMessage.AskRecovery ask) {
      return Optional.of(keeper.onAsked(ask));
    }
    if (message instanceof AdminMessage.AskStored) {
      return Optional.of(new AdminMessage.Stored(server.recent().stream()
          .map(checkpoint -> new AdminMessage.Stored.Signed(
              checkpoint, Signature.of(keyring, self, Purpose.STORED, checkpoint)))
          .toList()));
    }
    return Optional.empty();
  }

  private String objection(Change change) {
    try {
      return keeper
          .objection(change.applyTo(keyring.cluster()))
          .map(Text::printable)
          .orElse("");
    } catch (ConfigException e) {
      return Text.reason(e);
    }
  }

  private void order(Link admin, Runnable done, Runnable event) {
    orderer.post(admin.peer(), () -> {
      event.run();
      done.run();
    });
  }
}
