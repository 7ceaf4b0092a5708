package dev.tagma.internal.minbft;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.usig.Ui;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Checks all that can be checked of a message without knowing any other. Thread-safe. */
record MessageChecker(Keyring keyring, Host.UiVerifier usig) implements Protocol.Checker<Message> {
  @Override
  public Message check(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Message.Certified certified) {
      checkCertified(certified.bundle(), certified.ui());
    } else if (message instanceof Message.Checkpoint checkpoint) {
      checkCheckpoint(checkpoint);
    } else if (message instanceof Message.Proof proof) {
      checkProof(proof.checkpoints());
    } else if (message instanceof Message.Progress progress) {
      checkCounters(progress.checked());
      checkCounters(progress.proven());
    }
    return message;
  }

  private void checkCertified(Bundle bundle, Ui ui) {
    require(
        bundle.sender().index() < cluster().size(), "a bundle is of no replica of this cluster");
    require(
        bundle.votes().size() <= cluster().cadence().window(),
        "a bundle has more votes than a window");
    require(
        ui.counter() == bundle.counter()
            && usig.verifyUi(bundle.sender(), ui, bundle.digest(cluster())),
        "a bundle's UI is not valid");
  }

  private void checkCheckpoint(Message.Checkpoint checkpoint) {
    Message.Claim claim = checkpoint.claim();
    checkCounters(claim.marks());
    require(
        keyring.verify(claim.sender(), Purpose.CHECKPOINT, claim.digest(), checkpoint.signature()),
        "a CHECKPOINT is badly signed");
  }

  private void checkProof(List<Message.Checkpoint> checkpoints) {
    require(checkpoints.size() > cluster().f(), "a proof has too few CHECKPOINTs");
    Set<ReplicaId> senders = new HashSet<>();
    for (Message.Checkpoint checkpoint : checkpoints) {
      require(senders.add(checkpoint.claim().sender()), "a proof counts a replica twice");
      require(
          checkpoint.claim().agreesWith(checkpoints.get(0).claim()),
          "a proof's CHECKPOINTs differ");
      checkCheckpoint(checkpoint);
    }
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
