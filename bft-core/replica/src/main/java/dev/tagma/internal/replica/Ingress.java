package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.util.Text;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * The verify stage: it decodes and authenticates what comes from the network, and passes it to the
 * stage that it is for. A connection always has the same verifier, which keeps its order. Bytes
 * that fail a check close their connection, and go no further.
 */
final class Ingress<M> implements Receiver {
  /** Takes the messages that are neither for the protocol nor for execution. */
  interface Others {
    void admin(Link admin, AdminMessage message, Runnable done);

    void endorsed(PeerMessage.Endorsement endorsement, Runnable done);

    void want(Link peer, PeerMessage.WantState want, Runnable done);

    void part(Principal peer, PeerMessage.StatePart part, Runnable done);
  }

  /**
   * A backup's forwards take turns apart from its other messages. Behind them its votes would be
   * late when the primary is overloaded, and the requests would wait for those.
   */
  private record ForwardsOf(Principal backup) {}

  private static final int SIGNATURES_PER_TURN = 16;

  private final Others others;
  private final RecoveryDesk recoveries;
  private final Monitor monitor;
  private final Keyring keyring;
  private final Protocol<M> protocol;
  private final Protocol.Checker<M> checker;
  private final Orderer orderer;
  private final Execution execution;
  private final List<Stage> verifiers;

  /** The same, unless a peer's message can keep those waiting for a daemon. */
  private final List<Stage> clientVerifiers;

  private final Map<Stage, Convoy> convoys = new HashMap<>();

  Ingress(
      Keyring keyring,
      Environment environment,
      Protocol<M> protocol,
      Orderer orderer,
      Execution execution,
      RecoveryDesk recoveries,
      Others others) {
    this.recoveries = recoveries;
    this.others = others;
    monitor = environment.monitor();
    this.keyring = keyring;
    this.protocol = protocol;
    this.checker = protocol.checker();
    this.orderer = orderer;
    this.execution = execution;
    verifiers = stages(environment, "verify-");
    clientVerifiers =
        keyring.cluster().checksUisRemotely() ? stages(environment, "verify-client-") : verifiers;
    clientVerifiers.forEach(stage -> convoys.put(stage, new Convoy(stage, orderer::post)));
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
      orderer.post(link.peer(), () -> orderer.peers().opened(link));
    }
    if (link.peer() instanceof ReplicaId peer) {
      execute(peer, () -> execution.onConnected(peer), () -> {});
    }
  }

  @Override
  public void rejected(Optional<Principal> peer) {
    monitor.onRejected(peer);
  }

  @Override
  public void closed(Link link) {
    if (!(link.peer() instanceof ClientId)) {
      orderer.post(link.peer(), () -> orderer.peers().closed(link));
    } else {
      // By way of the verifier, so that it cannot overtake an Attach.
      verify(link, () -> execution.stage().post(link.peer(), () -> execution.detach(link)));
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
      } else if (link.peer() instanceof Retired) {
        others.part(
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
  public boolean visited(Visit visit) {
    if (!visit.message().isEmpty()) {
      PeerMessage.NewKey newKey = Decoder.decode(
          visit.message(), in -> in.tagged(PeerMessage.NEW_KEY, PeerMessage.NewKey::read));
      MalformedException.require(
          keyring.cluster().takesVisitsOf(visit.seat()), "no visitor may ask for that seat");
      MalformedException.require(
          newKey.keys().tls().equals(visit.key()), "it asks for another key than it has shown");
      recoveries.onVisit(visit.seat(), newKey);
    }
    return true;
  }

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

  private void verify(Link link, Runnable task) {
    verifierOf(link).post(link.peer(), task);
  }

  private Convoy convoyOf(Link client) {
    return requireNonNull(convoys.get(verifierOf(client)));
  }

  private Stage verifierOf(Link link) {
    List<Stage> stages = link.peer() instanceof ReplicaId ? verifiers : clientVerifiers;
    return stages.get(Math.floorMod(link.hashCode(), stages.size()));
  }

  /**
   * A few at a time, or a peer could take over the verifier by sending one full batch again and
   * again.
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
    if (message instanceof AdminMessage.Decide decide) {
      decide.approval().require(keyring, decide.abort());
      execute(link.peer(), () -> execution.onAdminDecides(link, decide), done);
    } else if (message instanceof AdminMessage.AskStop) {
      execute(link.peer(), () -> execution.onAdminAsks(link), done);
    } else {
      others.admin(link, message, done);
    }
  }

  private void execute(Principal sender, Runnable event, Runnable done) {
    execution.stage().post(sender, () -> {
      event.run();
      done.run();
    });
  }

  private void fromClient(Link link, ToReplica message, Runnable done) {
    Principal client = link.peer();
    if (message instanceof ToReplica.Submit submit) {
      Runnable request = admit(client, submit.envelope(), false, done);
      if (submit.retry()) {
        unlessExecuted(client, submit.envelope(), () -> orderer.post(client, request), done);
      } else {
        convoyOf(link).add(request);
      }
      return;
    }
    if (message instanceof ToReplica.Share share) {
      convoyOf(link).add(admit(client, share.envelope(), true, done));
      return;
    }
    if (message instanceof ToReplica.Read read) {
      execution.stage().post(client, () -> execution.read(link, read, done));
      return;
    }
    execute(
        client,
        () -> {
          if (message instanceof ToReplica.Attach attach) {
            execution.routes().attach(link, attach);
          } else if (message instanceof ToReplica.Ask ask) {
            execution.ask(link, ask);
          } else {
            execution.status(link);
          }
        },
        done);
  }

  /** Checks a client's envelope, and returns the event that it is for the ordering stage. */
  private Runnable admit(Principal client, Envelope envelope, boolean shared, Runnable done) {
    MalformedException.require(
        envelope.header().client().equals(client), "it sent another client's envelope");
    envelope.authenticate(keyring);
    return () -> orderer.onRequest(envelope, shared, done);
  }

  private void fromPeer(ReplicaId peer, Link link, Decoder in, Runnable done) {
    int tag = in.tag();
    if (tag == PeerMessage.PROTOCOL) {
      M message = checker.check(in);
      in.end();
      order(peer, () -> protocol.onMessage(peer, message), done);
      return;
    }
    PeerMessage message = PeerMessage.read(tag, in);
    in.end();
    Object source = message instanceof PeerMessage.Forward ? new ForwardsOf(peer) : peer;
    Runnable order = () -> order(source, () -> orderer.onPeerMessage(peer, message), done);
    if (message instanceof PeerMessage.Forward forward) {
      forward.envelope().authenticate(keyring);
      unlessExecuted(peer, forward.envelope(), order, done);
    } else if (message instanceof PeerMessage.OfAbort abort) {
      abort.message().authenticate(keyring, peer);
      execution.onAbortMessage(peer, abort.message(), done);
    } else if (message instanceof PeerMessage.WantState want) {
      others.want(link, want, done);
    } else if (message instanceof PeerMessage.StatePart part) {
      others.part(peer, part, done);
    } else if (message instanceof PeerMessage.Endorsement endorsement) {
      Signature signature = endorsement.signature();
      MalformedException.require(
          signature.signer().equals(peer)
              && keyring.verify(peer, Purpose.HANDOVER, endorsement.closing(), signature.bytes()),
          "an endorsement is badly signed");
      others.endorsed(endorsement, done);
    } else if (message instanceof PeerMessage.NewKey newKey) {
      recoveries.onNewKey(peer, newKey);
      done.run();
    } else if (message instanceof PeerMessage.Consented consented) {
      Envelope envelope = consented.envelope();
      MalformedException.require(
          envelope.header().client().equals(ClientId.of(peer)), "it sent another's consent");
      envelope.authenticate(keyring);
      Consent consent = Consent.in(envelope, keyring.cluster());
      order(peer, () -> recoveries.onConsent(peer, envelope, consent), done);
    } else if (message instanceof PeerMessage.WishToLeave wish) {
      order(peer, () -> recoveries.leave().onWish(peer, wish), done);
    } else if (message instanceof PeerMessage.MayLeave answer) {
      order(peer, () -> recoveries.leave().onAnswer(peer, answer), done);
    } else if (message instanceof PeerMessage.Offer offer) {
      authenticate(link, offer.batch().envelopes(), 0, order, done);
    } else if (message instanceof PeerMessage.Outline outline) {
      authenticate(link, outline.rest().envelopes(), 0, order, done);
    } else {
      if (message instanceof PeerMessage.Complained complained) {
        complained.complaints().forEach(complaint -> complaint.authenticate(keyring));
      }
      order.run();
    }
  }

  private void order(Object source, Runnable event, Runnable done) {
    orderer.post(source, () -> {
      event.run();
      done.run();
    });
  }

  private void unlessExecuted(Principal sender, Envelope envelope, Runnable order, Runnable done) {
    execution.stage().post(sender, () -> (execution.recall(envelope) ? done : order).run());
  }
}
