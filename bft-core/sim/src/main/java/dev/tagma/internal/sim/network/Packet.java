package dev.tagma.internal.sim.network;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import java.util.List;
import java.util.Optional;

/** One message on the simulated network, with its sender and its receiver. */
@SuppressWarnings("ArrayRecordComponent") // Packets are never compared; a copy would be slow.
public record Packet(SimEndpoint from, SimEndpoint to, byte[] message) {
  /** The first byte of an encoded {@link EpochCertificates}. No other message begins with it. */
  static final int EPOCH_CERTIFICATES_TAG = 101;

  /**
   * The epoch certificates that a process sends to a peer in an earlier epoch. No other message
   * passes between processes of different epochs.
   */
  public record EpochCertificates(List<EpochCertificate> certificates) implements Encodable {
    static EpochCertificates read(Decoder in) {
      return new EpochCertificates(in.tagged(
          EPOCH_CERTIFICATES_TAG, all -> all.list(Integer.MAX_VALUE, EpochCertificate::read)));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(EPOCH_CERTIFICATES_TAG).list(certificates);
    }
  }

  /** Decodes a message of any kind, without authenticating it. */
  public static Encodable decode(ProtocolKit kit, Principal from, Principal to, byte[] message) {
    Decoder in = new Decoder(message);
    if (in.peek() == EPOCH_CERTIFICATES_TAG) {
      return EpochCertificates.read(in);
    }
    if (in.peek() == AdminMessage.ADMIN) {
      return AdminMessage.read(in);
    }
    if (from instanceof ClientId || to instanceof ClientId) {
      return from instanceof ClientId ? ToReplica.read(in) : ToClient.read(in);
    }
    int tag = in.tag();
    return tag == PeerMessage.PROTOCOL ? kit.read(in) : PeerMessage.read(tag, in);
  }

  /**
   * Returns a decoder for the replication protocol's message in this packet, or empty if the packet
   * holds another kind of message.
   */
  public Optional<Decoder> protocolMessage() {
    Decoder in = new Decoder(message);
    return from.principal() instanceof ReplicaId
            && to.principal() instanceof ReplicaId
            && in.tag() == PeerMessage.PROTOCOL
        ? Optional.of(in)
        : Optional.empty();
  }
}
