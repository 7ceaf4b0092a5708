package dev.tagma.internal.pbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;

/**
 * Decodes a PBFT message, and checks everything that does not depend on other messages or on the
 * replica's state, such as signatures and certificates. Thread-safe.
 */
public record MessageChecker(Keyring keyring) implements Protocol.Checker<Message> {
  @Override
  public Message check(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Checkpoint checkpoint) {
      checkpoint.signature().require(keyring, SignatureDomain.CHECKPOINT, checkpoint.statement());
    } else if (message instanceof Stable stable) {
      stable.certificate().authenticate(keyring);
    } else if (message instanceof ViewChange viewChange) {
      checkViewChange(viewChange);
    } else if (message instanceof NewView newView) {
      checkNewView(newView);
    }
    return message;
  }

  private void checkViewChange(ViewChange viewChange) {
    ViewChangeBody body = viewChange.body();
    viewChange.signature().require(keyring, SignatureDomain.VIEW_CHANGE, body);
    body.checkpoint().ifPresent(certificate -> certificate.authenticate(keyring));
    long last = body.checkpointSlot(cluster());
    long high = last + cluster().checkpointInterval().window();
    for (PqEntry entry : body.slots()) {
      require(
          last < entry.slot() && entry.slot() <= high,
          "a VIEW-CHANGE's slots are out of order, or outside its window");
      require(
          entry.prePrepared().view() < body.view()
              && entry.conflictBound() < body.view()
              && entry
                  .prepared()
                  .filter(prepared -> prepared.view() >= body.view())
                  .isEmpty(),
          "a VIEW-CHANGE cites its own view, or a later one");
      last = entry.slot();
    }
  }

  /**
   * Checks that a NEW-VIEW is signed by its view's primary, holds valid VIEW-CHANGEs for that view
   * from at least n-f distinct replicas, and has a base that those VIEW-CHANGEs allow.
   */
  private void checkNewView(NewView newView) {
    List<ViewChange> viewChanges = newView.viewChanges();
    require(
        newView.signature().signer().equals(cluster().primary(newView.view())),
        "a NEW-VIEW is not signed by the primary of its view");
    newView
        .signature()
        .require(
            keyring, SignatureDomain.NEW_VIEW, NewView.signedPart(newView.view(), newView.base()));
    require(
        viewChanges.size() >= cluster().quorum()
            && viewChanges.stream()
                    .map(each -> each.signature().signer())
                    .distinct()
                    .count()
                == viewChanges.size()
            && viewChanges.stream().allMatch(each -> each.body().view() == newView.view()),
        "a NEW-VIEW does not hold the VIEW-CHANGEs of n-f replicas for its view");
    viewChanges.forEach(this::checkViewChange);
    require(
        new NewViewSelector(cluster(), viewChanges).allows(newView.base()),
        "a NEW-VIEW's base does not follow from its VIEW-CHANGEs");
  }

  private ClusterConfig cluster() {
    return keyring.cluster();
  }
}
