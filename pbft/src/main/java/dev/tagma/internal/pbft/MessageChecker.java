package dev.tagma.internal.pbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;

/** Checks all that can be checked of a message without knowing any other. Thread-safe. */
public record MessageChecker(Keyring keyring) implements Protocol.Checker<Message> {
  @Override
  public Message check(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Checkpoint checkpoint) {
      checkpoint.signature().require(keyring, Purpose.CHECKPOINT, checkpoint.claim());
    } else if (message instanceof Stable stable) {
      stable.proof().authenticate(keyring);
    } else if (message instanceof ViewChange viewChange) {
      checkViewChange(viewChange);
    } else if (message instanceof NewView newView) {
      checkNewView(newView);
    }
    return message;
  }

  private void checkViewChange(ViewChange viewChange) {
    Shown shown = viewChange.shown();
    viewChange.signature().require(keyring, Purpose.VIEW_CHANGE, shown);
    shown.checkpoint().ifPresent(proof -> proof.authenticate(keyring));
    long last = shown.low(cluster());
    long high = last + cluster().cadence().window();
    for (Past past : shown.slots()) {
      require(
          last < past.slot() && past.slot() <= high,
          "a VIEW-CHANGE's slots are out of order, or outside its window");
      require(
          past.prePrepared().view() < shown.view()
              && past.contested() < shown.view()
              && past.prepared().filter(stamp -> stamp.view() >= shown.view()).isEmpty(),
          "a VIEW-CHANGE cites its own view, or a later one");
      last = past.slot();
    }
  }

  private void checkNewView(NewView newView) {
    List<ViewChange> named = newView.viewChanges();
    require(
        newView.signature().signer().equals(cluster().primary(newView.view())),
        "a NEW-VIEW is not its primary's");
    newView
        .signature()
        .require(keyring, Purpose.NEW_VIEW, NewView.signed(newView.view(), newView.base()));
    require(
        named.size() >= cluster().quorum()
            && named.stream().map(each -> each.signature().signer()).distinct().count()
                == named.size()
            && named.stream().allMatch(each -> each.shown().view() == newView.view()),
        "a NEW-VIEW does not hold the VIEW-CHANGEs of n-f replicas for its view");
    named.forEach(this::checkViewChange);
    require(
        new Decision(cluster(), named).allows(newView.base()),
        "a NEW-VIEW's base does not follow from its VIEW-CHANGEs");
  }

  private Cluster cluster() {
    return keyring.cluster();
  }
}
