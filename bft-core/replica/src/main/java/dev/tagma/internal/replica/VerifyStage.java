package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.reconfig.AdminHandler;
import dev.tagma.internal.replica.recovery.KeyRenewalHandler;
import dev.tagma.internal.replica.reply.ExecutionStage;
import dev.tagma.internal.replica.vouch.Voucher;
import dev.tagma.internal.replica.vouch.VouchingPolicy;
import java.util.Optional;

/**
 * The verify stage, which decodes and authenticates each message from the network, and passes it to
 * the stage that handles it. A message that fails a check closes its connection, and goes no
 * further.
 *
 * <p>Each message comes with a {@link MemoryPermit}, which the last stage to handle it releases.
 */
final class VerifyStage<M> implements Receiver {
  private final Keyring keyring;
  private final Protocol<M> protocol;
  private final Protocol.Checker<M> checker;
  private final Verifiers verifiers;
  private final OrderingStage ordering;
  private final ExecutionStage execution;
  private final KeyRenewalHandler keyRenewals;
  private final VouchingPolicy vouching;
  private final ReplicaListener listener;
  private final PeerMessageRouter fromPeers;
  private final ClientMessageRouter fromClients;

  VerifyStage(
      Keyring keyring,
      Protocol<M> protocol,
      Verifiers verifiers,
      Stages stages,
      Voucher voucher,
      KeyRenewalHandler keyRenewals,
      AdminHandler admin,
      ReplicaListener listener) {
    this.keyring = keyring;
    this.protocol = protocol;
    this.verifiers = verifiers;
    this.keyRenewals = keyRenewals;
    this.listener = listener;
    checker = protocol.checker();
    ordering = stages.ordering();
    execution = stages.execution();
    vouching = stages.intake().policy();
    fromPeers = new PeerMessageRouter(keyring, verifiers, stages, voucher, keyRenewals);
    fromClients = new ClientMessageRouter(keyring, verifiers, stages, voucher.keys(), admin);
  }

  @Override
  public void opened(Link link) {
    if (!(link.peer() instanceof ClientId)) {
      ordering.post(link.peer(), () -> ordering.peers().opened(link));
    }
    if (link.peer() instanceof ReplicaId peer) {
      execution.stage().post(peer, () -> execution.onConnected(peer));
    }
  }

  @Override
  public void rejected(Optional<Principal> peer) {
    listener.onRejected(peer);
  }

  @Override
  public void closed(Link link) {
    if (!(link.peer() instanceof ClientId)) {
      ordering.post(link.peer(), () -> ordering.peers().closed(link));
    } else {
      // Go through the verifier, so that the detach cannot overtake an Attach message that is still
      // queued there.
      verifiers
          .of(link)
          .post(
              link.peer(), () -> execution.stage().post(link.peer(), () -> execution.detach(link)));
    }
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    boolean forward =
        link.peer() instanceof ReplicaId && message.length > 0 && message[0] == PeerMessage.FORWARD;
    Object source = forward ? new Verifiers.ForwardsOf(link.peer()) : link.peer();
    int envelopes =
        link.peer() instanceof ClientId && message.length > 0 && message[0] == ToReplica.SUBMIT
            ? 1
            : 0;
    vouching.addWaiting(envelopes);
    verifiers.of(link).post(source, Verifiers.orReject(link, permit, () -> {
      vouching.addWaiting(-envelopes);
      if (link.peer() instanceof ReplicaId peer) {
        fromPeer(peer, link, new Decoder(message), permit);
      } else if (link.peer() instanceof RetiredReplicaId) {
        fromPeers.onStatePart(
            link,
            Decoder.decode(
                message, in -> in.tagged(PeerMessage.STATE, PeerMessage.StatePart::read)),
            permit);
      } else {
        fromClients.route(link, message, permit);
      }
    }));
  }

  @Override
  public boolean rekeyRequested(RekeyRequest request) {
    if (!request.message().isEmpty()) {
      PeerMessage.NewKey newKey = Decoder.decode(
          request.message(), in -> in.tagged(PeerMessage.NEW_KEY, PeerMessage.NewKey::read));
      MalformedException.require(
          keyring.cluster().allowsRekeyConnectionsFrom(request.replica()),
          "the replica id that it claims may not use a rekey connection");
      MalformedException.require(
          newKey.keys().tls().equals(request.tlsKey()),
          "it asks for another key than it has shown");
      keyRenewals.onRekeyRequest(request.replica(), newKey);
    }
    return true;
  }

  private void fromPeer(ReplicaId peer, Link link, Decoder in, MemoryPermit permit) {
    int tag = in.tag();
    if (tag == PeerMessage.PROTOCOL) {
      M message = checker.check(in);
      in.requireEnd();
      ordering.post(peer, permit.releasedAfter(() -> protocol.onMessage(peer, message)));
    } else {
      PeerMessage message = PeerMessage.read(tag, in);
      in.requireEnd();
      fromPeers.route(link, message, permit);
    }
  }
}
