package dev.tagma.internal.zyzzyva;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Proof;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Shown;
import dev.tagma.internal.zyzzyva.Message.Stable;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.Optional;

/** Checks all that can be checked of a message without knowing any other. Thread-safe. */
public record MessageChecker(Keyring keyring) implements Protocol.Checker<Message> {
  @Override
  public Message check(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Order order) {
      checkOrder(order);
    } else if (message instanceof Vote vote) {
      vote.signature().require(keyring, Purpose.VOTE, vote.position());
    } else if (message instanceof Certificate certificate) {
      checkCertificate(certificate);
    } else if (message instanceof Checkpoint checkpoint) {
      checkpoint.signature().require(keyring, Purpose.CHECKPOINT, checkpoint.claim());
    } else if (message instanceof Stable stable) {
      stable.proof().authenticate(keyring);
    } else if (message instanceof ViewChange viewChange) {
      viewChange.signature().require(keyring, Purpose.VIEW_CHANGE, viewChange.shown());
      checkShown(viewChange.shown());
    } else if (message instanceof Confirm confirm) {
      confirm.signature().require(keyring, Purpose.CONFIRM, confirm.base());
    } else if (message instanceof Confirmed confirmed) {
      checkLength(confirmed.base());
      checkCertificate(confirmed.certificate());
    } else if (message instanceof Misbehaviour proof) {
      require(proof.isContradiction(), "a proof of misbehaviour shows none");
      checkOrder(proof.one());
      checkOrder(proof.other());
    }
    return message;
  }

  private void checkOrder(Order order) {
    checkLength(order.batches());
    require(
        order.signature().signer().equals(cluster().primary(order.view())),
        "an ORDER is not its primary's");
    order.signature().require(keyring, Purpose.ORDER, order.position());
  }

  private void checkShown(Shown shown) {
    Certificate certificate = shown.certificate();
    Trail log = shown.log();
    Optional<Claim> stable = shown.checkpoint().map(Proof::claim);
    long stableView = stable.map(Claim::view).orElse(0L);
    checkLength(log);
    require(
        Math.max(certificate.view(), stableView) < shown.view(),
        "a VIEW-CHANGE cites its own view, or a later one");
    require(
        log.start()
                == stable.map(claim -> claim.snapshot().slot()).orElse(cluster().startSlot())
            && log.hashAt(log.start())
                .equals(stable
                    .map(claim -> claim.snapshot().history())
                    .orElseGet(cluster()::startHistory)),
        "a VIEW-CHANGE's log does not begin at its checkpoint");
    // A later view's checkpoint may have replaced a certified log. Such a certificate is never the
    // highest of n-f.
    require(
        certificate.slot() <= log.start()
            || certificate.view() < stableView
            || log.passesThrough(certificate.slot(), certificate.position().history()),
        "a VIEW-CHANGE's certificate is not of its log");
    checkCertificate(certificate);
    shown.checkpoint().ifPresent(proof -> proof.authenticate(keyring));
  }

  private void checkCertificate(Certificate certificate) {
    if (!certificate.equals(Confirmed.ofFirstView(cluster()).certificate())) {
      Signature.requireQuorum(
          certificate.signatures(),
          keyring,
          certificate.ofBase() ? Purpose.CONFIRM : Purpose.VOTE,
          certificate.position());
    }
  }

  private void checkLength(Trail trail) {
    require(
        trail.batches().size() <= cluster().cadence().window(), "a log is longer than a window");
  }

  private Cluster cluster() {
    return keyring.cluster();
  }
}
