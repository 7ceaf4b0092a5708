package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.PeerMessage;
import java.util.List;
import java.util.Optional;

/** A message on the simulated network. */
@SuppressWarnings("ArrayRecordComponent") // Posts are never compared, and a copy would be slow.
public record Post(Party from, Party to, byte[] message) {
  /** The first byte of {@link Handovers}, and of no other message. */
  static final int HANDOVERS = 101;

  /** All that passes between processes of different epochs. */
  public record Handovers(List<Handover> handovers) implements Encodable {
    static Handovers read(Decoder in) {
      return new Handovers(
          in.tagged(HANDOVERS, all -> all.list(Integer.MAX_VALUE, Handover::read)));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(HANDOVERS).list(handovers);
    }
  }

  /** Reads a message of any kind, and checks nothing. */
  public static Encodable decode(ProtocolKit kit, Principal from, Principal to, byte[] message) {
    Decoder in = new Decoder(message);
    if (in.peek() == HANDOVERS) {
      return Handovers.read(in);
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

  /** Returns the protocol's own message in it, if it has one. */
  Optional<Decoder> ofProtocol() {
    Decoder in = new Decoder(message);
    return from.principal() instanceof ReplicaId
            && to.principal() instanceof ReplicaId
            && in.tag() == PeerMessage.PROTOCOL
        ? Optional.of(in)
        : Optional.empty();
  }
}
