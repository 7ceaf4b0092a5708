package dev.tagma.internal.zyzzyva;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.protocol.CheckpointCertificate;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Stable;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.ViewChangeBody;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.Optional;

/**
 * Decodes a Zyzzyva message, and checks everything that does not depend on other messages or on the
 * replica's state, such as signatures and certificates. Thread-safe.
 */
public record MessageChecker(Keyring keyring) implements Protocol.Checker<Message> {
  @Override
  public Message check(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Order order) {
      checkOrder(order);
    } else if (message instanceof Vote vote) {
      vote.signature().require(keyring, SignatureDomain.VOTE, vote.position());
    } else if (message instanceof Certificate certificate) {
      checkCertificate(certificate);
    } else if (message instanceof Checkpoint checkpoint) {
      checkpoint.signature().require(keyring, SignatureDomain.CHECKPOINT, checkpoint.statement());
    } else if (message instanceof Stable stable) {
      stable.certificate().authenticate(keyring);
    } else if (message instanceof ViewChange viewChange) {
      viewChange.signature().require(keyring, SignatureDomain.VIEW_CHANGE, viewChange.body());
      checkViewChangeBody(viewChange.body());
    } else if (message instanceof Confirm confirm) {
      confirm.signature().require(keyring, SignatureDomain.CONFIRM, confirm.base());
    } else if (message instanceof Confirmed confirmed) {
      checkLength(confirmed.base());
      checkCertificate(confirmed.certificate());
    } else if (message instanceof Misbehaviour proof) {
      require(proof.isContradiction(), "the two ORDERs in a proof of misbehaviour do not conflict");
      checkOrder(proof.one());
      checkOrder(proof.other());
    }
    return message;
  }

  private void checkOrder(Order order) {
    checkLength(order.batches());
    require(
        order.signature().signer().equals(cluster().primary(order.view())),
        "an ORDER is not signed by the primary of its view");
    order.signature().require(keyring, SignatureDomain.ORDER, order.position());
  }

  private void checkViewChangeBody(ViewChangeBody body) {
    Certificate certificate = body.certificate();
    HistorySegment history = body.history();
    Optional<CheckpointStatement> stable = body.checkpoint().map(CheckpointCertificate::statement);
    long stableView = stable.map(CheckpointStatement::view).orElse(0L);
    checkLength(history);
    require(
        Math.max(certificate.view(), stableView) < body.view(),
        "a VIEW-CHANGE cites its own view, or a later one");
    require(
        history.start()
                == stable
                    .map(statement -> statement.checkpoint().slot())
                    .orElse(cluster().startSlot())
            && history
                .hashAt(history.start())
                .equals(stable
                    .map(statement -> statement.checkpoint().history())
                    .orElseGet(cluster()::startHistory)),
        "a VIEW-CHANGE's reported history does not begin at its checkpoint");
    // The commit certificate must lie on the reported history, unless the checkpoint covers its
    // slot or is of a later view. A later view's checkpoint may have replaced the history that the
    // certificate was for. That is harmless, because such a certificate never has the highest view
    // among n-f VIEW-CHANGEs.
    require(
        certificate.slot() <= history.start()
            || certificate.view() < stableView
            || history.passesThrough(certificate.slot(), certificate.position().history()),
        "a VIEW-CHANGE's commit certificate does not lie on its reported history");
    checkCertificate(certificate);
    body.checkpoint().ifPresent(checkpoint -> checkpoint.authenticate(keyring));
  }

  private void checkCertificate(Certificate certificate) {
    if (!certificate.equals(Confirmed.ofFirstView(cluster()).certificate())) {
      Signature.requireQuorum(
          certificate.signatures(),
          keyring,
          certificate.ofBase() ? SignatureDomain.CONFIRM : SignatureDomain.VOTE,
          certificate.position());
    }
  }

  private void checkLength(HistorySegment segment) {
    require(
        segment.batches().size() <= cluster().checkpointInterval().window(),
        "a history segment is longer than a window");
  }

  private ClusterConfig cluster() {
    return keyring.cluster();
  }
}
