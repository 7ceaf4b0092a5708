package dev.tagma.internal.net;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * The peer handshake of a cluster, which lets messages pass only between processes in the same
 * epoch. If the epochs differ, the process that is ahead sends the epoch certificates that the
 * other lacks. The process that is behind verifies them and closes the connection.
 */
final class EpochHandshake implements PeerHandshake {
  /**
   * The most epoch certificates that one connection carries. A process that is further behind dials
   * again for more.
   */
  static final int MAX_CERTIFICATES = 256;

  private final EpochChain ownEpochs;
  private final Consumer<EpochChain> onLaterEpochs;

  /** The peer's epoch, or -1 until its hello has arrived. */
  private long peerEpoch = -1;

  /** This process's chain, extended by the certificates that the peer has sent so far. */
  private EpochChain learnt;

  EpochHandshake(EpochChain ownEpochs, Consumer<EpochChain> onLaterEpochs) {
    this.ownEpochs = ownEpochs;
    this.onLaterEpochs = onLaterEpochs;
    learnt = ownEpochs;
  }

  @Override
  public byte[] hello() {
    return Hello.of(ownEpochs.current());
  }

  @Override
  public boolean onMessage(byte[] message, Control connection) {
    if (peerEpoch < 0) {
      peerEpoch = Hello.check(new Decoder(message), ownEpochs.current());
      if (peerEpoch == ownEpochs.number()) {
        return true;
      }
      ownEpochs.certificatesSince(peerEpoch).stream()
          .limit(MAX_CERTIFICATES)
          .forEach(each -> connection.send(each.encode()));
      connection.closeSoon("it says that it is in epoch " + peerEpoch);
    } else if (peerEpoch > learnt.number()) {
      learnt = learnt.append(
          Decoder.decode(message, EpochCertificate::read), Ed25519Signatures.fastest());
      if (learnt.number() == Math.min(peerEpoch, ownEpochs.number() + MAX_CERTIFICATES)) {
        connection.close("a later epoch has begun");
        // Report the epochs now, before other connections spend time verifying the same
        // certificates.
        onLaterEpochs.accept(learnt);
      }
    }
    return false;
  }

  @Override
  public Optional<String> peerCloseReason() {
    return 0 <= peerEpoch && peerEpoch < ownEpochs.number()
        ? Optional.of("it was still in epoch " + peerEpoch)
        : Optional.empty();
  }

  @Override
  public void onAbandoned() {
    if (learnt.number() > ownEpochs.number()) {
      onLaterEpochs.accept(learnt);
    }
  }
}
