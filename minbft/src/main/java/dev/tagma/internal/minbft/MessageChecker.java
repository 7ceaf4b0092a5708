package dev.tagma.internal.minbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.CheckpointStatement;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Decodes MinBFT messages, and makes every check that needs no protocol state: signatures, USIG
 * certificates, quorums and size limits. Thread-safe.
 */
record MessageChecker(Keyring keyring, TrustedCounter.UiVerifier usig)
    implements Protocol.Checker<Message> {
  /**
   * Decodes and checks a message. View-change evidence is only decoded here, because it can hold
   * thousands of USIG certificates. {@link ViewChanger} has it checked if it is needed.
   */
  @Override
  public Message check(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof CertifiedBundle certified) {
      checkBundle(certified);
    } else if (message instanceof Checkpoint checkpoint) {
      checkCheckpoint(checkpoint);
    } else if (message instanceof CheckpointCertificate certificate) {
      checkCheckpointCertificate(certificate);
    } else if (message instanceof Progress progress) {
      checkCounters(progress.checkedUpTo());
      checkCounters(progress.provenTruncationPoints());
    } else if (message instanceof Confirm confirm) {
      checkConfirm(confirm);
    } else if (message instanceof ConfirmCertificate confirmCertificate) {
      checkConfirmCertificate(confirmCertificate);
    }
    return message;
  }

  /**
   * Checks that the evidence's sender is a member, and verifies its checkpoint and confirm
   * certificates.
   */
  void checkCertificates(ViewChangeEvidence evidence) {
    require(
        evidence.sender().index() < cluster().size(),
        "its sender is not a replica of this cluster");
    evidence.checkpointCertificates().forEach(this::checkCheckpointCertificate);
    evidence.confirmCertificate().ifPresent(this::checkConfirmCertificate);
  }

  /**
   * Verifies the USIG certificate of each bundle in the evidence.
   *
   * @param alreadyVerified selects the bundles that were verified earlier, which are skipped
   */
  void checkBundles(ViewChangeEvidence evidence, Predicate<CertifiedBundle> alreadyVerified) {
    Stream.concat(
            evidence.senderStream().bundles().stream(), evidence.primaryStream().bundles().stream())
        .filter(alreadyVerified.negate())
        .forEach(this::checkBundle);
  }

  private void checkBundle(CertifiedBundle certified) {
    Bundle bundle = certified.bundle();
    require(
        bundle.sender().index() < cluster().size(),
        "a bundle's sender is not a replica of this cluster");
    require(
        bundle.messages().size() <= cluster().checkpointInterval().window(),
        "a bundle has more messages than a window has slots");
    // A placeholder must name an earlier epoch. Otherwise a faulty replica could show one counter
    // value as a vote to some replicas, and as a placeholder to others.
    require(
        !(bundle.last() instanceof StreamMessage.Placeholder placeholder)
            || placeholder.epoch() < cluster().epoch(),
        "a placeholder does not name an earlier epoch");
    require(
        certified.ui().counter() == bundle.counter()
            && usig.verifyUi(bundle.sender(), certified.ui(), bundle.digest(cluster())),
        "a bundle's USIG certificate is not valid");
  }

  private void checkCheckpoint(Checkpoint checkpoint) {
    CheckpointStatement statement = checkpoint.statement();
    checkCounters(statement.truncationPoints());
    require(
        keyring.verify(
            statement.sender(),
            SignatureDomain.CHECKPOINT,
            statement.digest(),
            checkpoint.signature()),
        "a CHECKPOINT is badly signed");
  }

  private void checkCheckpointCertificate(CheckpointCertificate certificate) {
    checkQuorum(certificate.checkpoints().stream()
        .map(each -> each.statement().sender())
        .toList());
    for (Checkpoint checkpoint : certificate.checkpoints()) {
      require(
          checkpoint.statement().agreesWith(certificate.checkpoints().get(0).statement()),
          "a checkpoint certificate's CHECKPOINTs differ");
      checkCheckpoint(checkpoint);
    }
  }

  private void checkConfirm(Confirm confirm) {
    require(
        keyring.verify(
            confirm.sender(),
            SignatureDomain.CONFIRM,
            Digest.of(confirm.base().encode()),
            confirm.signature()),
        "a CONFIRM is badly signed");
  }

  private void checkConfirmCertificate(ConfirmCertificate confirmCertificate) {
    require(
        confirmCertificate.base().batches().size()
            <= cluster().checkpointInterval().window(),
        "a base is longer than a window");
    if (confirmCertificate
        .position()
        .equals(ConfirmCertificate.ofFirstView(cluster()).position())) {
      return;
    }
    checkQuorum(confirmCertificate.confirms().stream().map(Confirm::sender).toList());
    for (Confirm confirm : confirmCertificate.confirms()) {
      require(
          confirm.base().equals(confirmCertificate.position()),
          "a confirm certificate's CONFIRMs are not for its base");
      checkConfirm(confirm);
    }
  }

  private void checkQuorum(List<ReplicaId> signers) {
    require(signers.size() > cluster().f(), "a certificate has too few signatures");
    require(Set.copyOf(signers).size() == signers.size(), "a certificate counts a replica twice");
  }

  private void checkCounters(List<Long> counters) {
    require(
        counters.size() == cluster().size(),
        "a message does not have one counter value for each replica");
  }

  private ClusterConfig cluster() {
    return keyring.cluster();
  }
}
