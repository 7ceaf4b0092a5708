package dev.tagma.internal.minbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Claim;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Checks all that can be checked of a message without knowing any other. Thread-safe. */
record MessageChecker(Keyring keyring, Host.UiVerifier usig) implements Protocol.Checker<Message> {
  /** Evidence can hold thousands of UIs, so it is checked only when it is wanted. */
  @Override
  public Message check(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Certified certified) {
      checkCertified(certified);
    } else if (message instanceof Checkpoint checkpoint) {
      checkCheckpoint(checkpoint);
    } else if (message instanceof Proof proof) {
      checkProof(proof);
    } else if (message instanceof Progress progress) {
      checkCounters(progress.checked());
      checkCounters(progress.proven());
    } else if (message instanceof Confirm confirm) {
      checkConfirm(confirm);
    } else if (message instanceof Confirmed confirmed) {
      checkConfirmed(confirmed);
    }
    return message;
  }

  void checkCertificates(Evidence evidence) {
    require(evidence.sender().index() < cluster().size(), "it is of no replica of this cluster");
    evidence.proofs().forEach(this::checkProof);
    evidence.voted().ifPresent(this::checkConfirmed);
  }

  /** Checks the bundles in evidence, but for those that are known to be good. */
  void checkUis(Evidence evidence, Predicate<Certified> known) {
    Stream.concat(evidence.own().bundles().stream(), evidence.primary().bundles().stream())
        .filter(known.negate())
        .forEach(this::checkCertified);
  }

  private void checkCertified(Certified certified) {
    Bundle bundle = certified.bundle();
    require(
        bundle.sender().index() < cluster().size(), "a bundle is of no replica of this cluster");
    require(
        bundle.headers().size() <= cluster().cadence().window(),
        "a bundle has more headers than a window");
    // Otherwise one value could be a vote to some, and be skipped by others.
    require(
        !(bundle.last() instanceof Header.Earlier earlier)
            || earlier.epoch() < cluster().epoch(),
        "a bundle of this epoch passes for an earlier one");
    require(
        certified.ui().counter() == bundle.counter()
            && usig.verifyUi(bundle.sender(), certified.ui(), bundle.digest(cluster())),
        "a bundle's UI is not valid");
  }

  private void checkCheckpoint(Checkpoint checkpoint) {
    Claim claim = checkpoint.claim();
    checkCounters(claim.marks());
    require(
        keyring.verify(claim.sender(), Purpose.CHECKPOINT, claim.digest(), checkpoint.signature()),
        "a CHECKPOINT is badly signed");
  }

  private void checkProof(Proof proof) {
    checkQuorum(proof.checkpoints().stream().map(each -> each.claim().sender()).toList());
    for (Checkpoint checkpoint : proof.checkpoints()) {
      require(
          checkpoint.claim().agreesWith(proof.checkpoints().get(0).claim()),
          "a proof's CHECKPOINTs differ");
      checkCheckpoint(checkpoint);
    }
  }

  private void checkConfirm(Confirm confirm) {
    require(
        keyring.verify(
            confirm.sender(),
            Purpose.CONFIRM,
            Digest.of(confirm.base().encode()),
            confirm.signature()),
        "a CONFIRM is badly signed");
  }

  private void checkConfirmed(Confirmed confirmed) {
    require(
        confirmed.base().batches().size() <= cluster().cadence().window(),
        "a base is longer than a window");
    if (confirmed.position().equals(Confirmed.ofFirstView(cluster()).position())) {
      return;
    }
    checkQuorum(confirmed.confirms().stream().map(Confirm::sender).toList());
    for (Confirm confirm : confirmed.confirms()) {
      require(
          confirm.base().equals(confirmed.position()),
          "a certificate's CONFIRMs are not for its base");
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

  private Cluster cluster() {
    return keyring.cluster();
  }
}
