package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.recovery.KeyRenewalHandler;
import dev.tagma.internal.replica.reply.ExecutionStage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.text.Text;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * The verify stage, which decodes and authenticates each message from the network, and passes it to
 * the stage that handles it. The work is spread over several verifiers. A connection always uses
 * the same verifier, so its messages stay in order. A message that fails a check closes its
 * connection, and goes no further.
 *
 * <p>Each message comes with a {@code done} callback. The last stage to handle the message runs the
 * callback, which returns the message's bytes to its sender's byte budget.
 */
final class VerifyStage<M> implements Receiver {
  /**
   * Handles the checked messages that are meant neither for the protocol nor for execution. Each
   * method must eventually run {@code done}.
   */
  interface Handlers {
    void onAdminMessage(Link link, AdminMessage message, Runnable done);

    void onEndorsement(PeerMessage.Endorsement endorsement, Runnable done);

    void onWantState(Link peer, PeerMessage.WantState message, Runnable done);

    void onStatePart(Principal peer, PeerMessage.StatePart message, Runnable done);
  }

  /**
   * The source under which a backup's forwards are queued, so that they take turns separately from
   * its other messages. If its votes queued behind its forwards, an overloaded primary would see
   * the votes late, and requests would wait for them.
   */
  private record ForwardsOf(Principal backup) {}

  private static final int SIGNATURES_PER_TURN = 16;

  private final Handlers handlers;
  private final KeyRenewalHandler keyRenewals;
  private final ReplicaListener listener;
  private final Keyring keyring;
  private final Protocol<M> protocol;
  private final Protocol.Checker<M> checker;
  private final OrderingStage ordering;
  private final ExecutionStage execution;
  private final List<Stage> verifiers;

  /**
   * The verifiers for clients' messages. They are separate from {@link #verifiers} only when
   * checking a USIG certificate needs the daemon, so that a slow daemon cannot block clients.
   */
  private final List<Stage> clientVerifiers;

  private final Map<Stage, RequestCoalescer> coalescers = new HashMap<>();

  VerifyStage(
      Keyring keyring,
      Environment environment,
      Protocol<M> protocol,
      OrderingStage ordering,
      ExecutionStage execution,
      KeyRenewalHandler keyRenewals,
      Handlers handlers) {
    this.keyRenewals = keyRenewals;
    this.handlers = handlers;
    listener = environment.listener();
    this.keyring = keyring;
    this.protocol = protocol;
    this.checker = protocol.checker();
    this.ordering = ordering;
    this.execution = execution;
    verifiers = stages(environment, "verify-");
    clientVerifiers =
        keyring.cluster().verifiesUisInDaemon() ? stages(environment, "verify-client-") : verifiers;
    clientVerifiers.forEach(
        stage -> coalescers.put(stage, new RequestCoalescer(stage, ordering::post)));
  }

  private static List<Stage> stages(Environment environment, String name) {
    List<Stage> stages = IntStream.range(0, environment.verifiers())
        .mapToObj(i -> environment.stages().apply(name + i))
        .toList();
    stages.forEach(Stage::markBrief);
    return stages;
  }

  @Override
  public void opened(Link link) {
    if (!(link.peer() instanceof ClientId)) {
      ordering.post(link.peer(), () -> ordering.peers().opened(link));
    }
    if (link.peer() instanceof ReplicaId peer) {
      postToExecution(peer, () -> execution.onConnected(peer), () -> {});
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
      postToVerifier(link, () -> execution.stage().post(link.peer(), () -> execution.detach(link)));
    }
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    boolean forward =
        link.peer() instanceof ReplicaId && message.length > 0 && message[0] == PeerMessage.FORWARD;
    Object source = forward ? new ForwardsOf(link.peer()) : link.peer();
    verifierOf(link).post(source, orReject(link, done, () -> {
      if (link.peer() instanceof ReplicaId peer) {
        fromPeer(peer, link, new Decoder(message), done);
      } else if (link.peer() instanceof RetiredReplicaId) {
        handlers.onStatePart(
            link.peer(),
            Decoder.decode(
                message, in -> in.tagged(PeerMessage.STATE, PeerMessage.StatePart::read)),
            done);
      } else if (new Decoder(message).peek() == AdminMessage.ADMIN) {
        MalformedException.require(keyring.cluster().isAdmin(link.peer()), "it is not an admin");
        fromAdmin(link, Decoder.decode(message, AdminMessage::read), done);
      } else {
        fromClient(link, Decoder.decode(message, ToReplica::read), done);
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

  /**
   * Wraps a check so that a malformed message closes its connection, instead of stopping the
   * replica.
   */
  private static Runnable orReject(Link link, Runnable done, Runnable check) {
    return () -> {
      try {
        check.run();
      } catch (MalformedException e) {
        done.run();
        link.reject(Text.reason(e));
      }
    };
  }

  private void postToVerifier(Link link, Runnable task) {
    verifierOf(link).post(link.peer(), task);
  }

  private RequestCoalescer coalescerOf(Link client) {
    return requireNonNull(coalescers.get(verifierOf(client)));
  }

  private Stage verifierOf(Link link) {
    List<Stage> stages = link.peer() instanceof ReplicaId ? verifiers : clientVerifiers;
    return stages.get(Math.floorMod(link.hashCode(), stages.size()));
  }

  /**
   * Checks the signatures of a batch's envelopes from index {@code first} on, and then runs
   * {@code order}. It checks {@link #SIGNATURES_PER_TURN} in each turn, or a peer could monopolise
   * the verifier by sending a full batch again and again.
   */
  private void authenticate(
      Link link, List<Envelope> envelopes, int first, Runnable order, Runnable done) {
    int end = Math.min(first + SIGNATURES_PER_TURN, envelopes.size());
    envelopes.subList(first, end).forEach(envelope -> envelope.authenticate(keyring));
    if (end == envelopes.size()) {
      order.run();
    } else {
      verifierOf(link)
          .continueWith(
              link.peer(),
              orReject(link, done, () -> authenticate(link, envelopes, end, order, done)));
    }
  }

  private void fromAdmin(Link link, AdminMessage message, Runnable done) {
    if (message instanceof AdminMessage.DecideAbort decide) {
      decide.approval().require(keyring, decide.abort());
      postToExecution(link.peer(), () -> execution.onAdminDecides(link, decide), done);
    } else if (message instanceof AdminMessage.AskStuck) {
      postToExecution(link.peer(), () -> execution.onAdminAsks(link), done);
    } else {
      handlers.onAdminMessage(link, message, done);
    }
  }

  private void postToExecution(Principal sender, Runnable event, Runnable done) {
    execution.stage().post(sender, () -> {
      event.run();
      done.run();
    });
  }

  private void fromClient(Link link, ToReplica message, Runnable done) {
    Principal client = link.peer();
    if (message instanceof ToReplica.Submit submit) {
      Runnable request = checkEnvelope(client, submit.envelope(), false, done);
      if (submit.retry()) {
        unlessExecuted(client, submit.envelope(), () -> ordering.post(client, request), done);
      } else {
        coalescerOf(link).add(request);
      }
      return;
    }
    if (message instanceof ToReplica.SubmitToAll share) {
      coalescerOf(link).add(checkEnvelope(client, share.envelope(), true, done));
      return;
    }
    if (message instanceof ToReplica.Read read) {
      execution.stage().post(client, () -> execution.onRead(link, read, done));
      return;
    }
    postToExecution(
        client,
        () -> {
          if (message instanceof ToReplica.Attach attach) {
            execution.replyRouter().attach(link, attach);
          } else if (message instanceof ToReplica.AskReply ask) {
            execution.onAskReply(link, ask);
          } else {
            execution.sendStatus(link);
          }
        },
        done);
  }

  /**
   * Checks that an envelope belongs to the client that sent it and is validly signed. Returns the
   * task that gives the envelope to the ordering stage.
   */
  private Runnable checkEnvelope(
      Principal client, Envelope envelope, boolean sentToAll, Runnable done) {
    MalformedException.require(
        envelope.header().client().equals(client), "it sent another client's envelope");
    envelope.authenticate(keyring);
    return () -> ordering.onRequest(envelope, sentToAll, done);
  }

  private void fromPeer(ReplicaId peer, Link link, Decoder in, Runnable done) {
    int tag = in.tag();
    if (tag == PeerMessage.PROTOCOL) {
      M message = checker.check(in);
      in.requireEnd();
      postToOrdering(peer, () -> protocol.onMessage(peer, message), done);
      return;
    }
    PeerMessage message = PeerMessage.read(tag, in);
    in.requireEnd();
    Object source = message instanceof PeerMessage.Forward ? new ForwardsOf(peer) : peer;
    Runnable order =
        () -> postToOrdering(source, () -> ordering.onPeerMessage(peer, message), done);
    if (message instanceof PeerMessage.Forward forward) {
      forward.envelope().authenticate(keyring);
      unlessExecuted(peer, forward.envelope(), order, done);
    } else if (message instanceof PeerMessage.OfAbort abort) {
      abort.message().authenticate(keyring, peer);
      execution.onAbortMessage(peer, abort.message(), done);
    } else if (message instanceof PeerMessage.WantState want) {
      handlers.onWantState(link, want, done);
    } else if (message instanceof PeerMessage.StatePart part) {
      handlers.onStatePart(peer, part, done);
    } else if (message instanceof PeerMessage.Endorsement endorsement) {
      Signature signature = endorsement.signature();
      MalformedException.require(
          signature.signer().equals(peer)
              && keyring.verify(
                  peer, SignatureDomain.HANDOVER, endorsement.closing(), signature.bytes()),
          "an endorsement is badly signed");
      handlers.onEndorsement(endorsement, done);
    } else if (message instanceof PeerMessage.NewKey newKey) {
      keyRenewals.onNewKey(peer, newKey);
      done.run();
    } else if (message instanceof PeerMessage.RenewalVoted voted) {
      Envelope envelope = voted.envelope();
      MalformedException.require(
          envelope.header().client().equals(ClientId.of(peer)),
          "it sent another replica's renewal vote");
      envelope.authenticate(keyring);
      RenewalVote vote = RenewalVote.fromEnvelope(envelope, keyring.cluster());
      postToOrdering(peer, () -> keyRenewals.onRenewalVote(peer, envelope, vote), done);
    } else if (message instanceof PeerMessage.AskToRecover question) {
      postToOrdering(peer, () -> keyRenewals.scheduler().onPermissionRequest(peer, question), done);
    } else if (message instanceof PeerMessage.MayRecover answer) {
      postToOrdering(peer, () -> keyRenewals.scheduler().onPermission(peer, answer), done);
    } else if (message instanceof PeerMessage.Offer offer) {
      authenticate(link, offer.batch().envelopes(), 0, order, done);
    } else if (message instanceof PeerMessage.CompactBatch compact) {
      authenticate(link, compact.rest().envelopes(), 0, order, done);
    } else {
      if (message instanceof PeerMessage.Complained complained) {
        complained.complaints().forEach(complaint -> complaint.authenticate(keyring));
      }
      order.run();
    }
  }

  private void postToOrdering(Object source, Runnable event, Runnable done) {
    ordering.post(source, () -> {
      event.run();
      done.run();
    });
  }

  /**
   * Runs {@code order} unless execution has already run the envelope, in which case the client is
   * sent the cached reply.
   */
  private void unlessExecuted(Principal sender, Envelope envelope, Runnable order, Runnable done) {
    execution.stage().post(sender, () -> (execution.replyFromCache(envelope) ? done : order).run());
  }
}
