package dev.tagma.internal.sim.byzantine;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.Vouch;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Tampers with the messages that a Byzantine replica sends. It withholds and resends messages of
 * any protocol, and falsifies the kinds that all protocols share: replies, batches, vouches,
 * catch-up, state transfer, and what the replica tells admins and retiring replicas. It also sends
 * the replica's unjustified complaints. A protocol's own messages are forged by its
 * {@link ProtocolKit}.
 */
final class MessageMutator {
  private static final int MAX_SENT_MESSAGES = 200;
  private static final Bytes NO_MAC = Bytes.of(new byte[MacKey.MAC_BYTES]);

  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final Supplier<Optional<Keyring>> keyring;
  private final Map<Principal, Link> peers = new LinkedHashMap<>();
  /** The peers to which the replica currently sends nothing. */
  private final Set<Principal> ignoredPeers = new HashSet<>();
  /** Messages that were sent earlier, and may be sent again to any replica. */
  private final List<byte[]> sentMessages = new ArrayList<>();
  /** Earlier answers to a one-round read, which are returned in place of fresh ones. */
  private ToClient.@Nullable ReadAnswers oldAnswers;

  /** The MACs of an earlier collected reply. */
  private List<ToClient.ReplyMac> oldMacs = List.of();

  private double mutationChance;
  private Consumer<Vouch> vouchListener = vouch -> {};

  /**
   * Creates the mutator of a replica.
   *
   * @param keyring gives the replica's keys in the latest epoch, unless it is no member of that
   */
  MessageMutator(Scheduler scheduler, Supplier<Optional<Keyring>> keyring) {
    this.keyring = keyring;

    this.scheduler = scheduler;
    random = scheduler.random();
  }

  /**
   * Chooses at random how often messages are falsified from now on, and which peers get no messages
   * at all.
   */
  void varyBehaviour(Set<Principal> everyone) {
    mutationChance = random.nextBoolean() ? 0.02 : random.nextDouble();
    ignoredPeers.clear();
    everyone.stream().filter(peer -> scheduler.chance(0.25)).forEach(ignoredPeers::add);
  }

  /** Passes each vouch that the replica receives from now on to a listener. */
  void onVouch(Consumer<Vouch> listener) {
    vouchListener = listener;
  }

  /** Sends a message to each connected replica with a probability of 70%. */
  void sendToMostPeers(PeerMessage message) {
    peers.values().stream()
        .filter(link -> scheduler.chance(0.7))
        .forEach(link -> link.send(message.encode()));
  }

  /**
   * Wraps the replica's real receiver, so that everything it sends on its connections passes
   * through this mutator.
   */
  Receiver wrap(Receiver honest) {
    Map<Link, MutatingLink> wrapped = new HashMap<>();
    return new Receiver() {
      @Override
      public void opened(Link link) {
        if (link.peer() instanceof ReplicaId) {
          peers.put(link.peer(), link);
        } else if (link.peer() instanceof RetiredReplicaId && scheduler.chance(0.5)) {
          // Claims to have the state, which invites the retiring replica to leave too early.
          link.send(new PeerMessage.HasState().encode());
        }
        honest.opened(wrapped.computeIfAbsent(link, MutatingLink::new));
      }

      @Override
      public void received(Link link, byte[] message, MemoryPermit permit) {
        MutatingLink mutating = requireNonNull(wrapped.get(link));
        if (link.peer() instanceof ClientId) {
          AdminMessage.readIf(new Decoder(message), AdminMessage.AskReady.class)
              .ifPresent(ask -> mutating.askedChange = Digest.of(ask.change().encode()));
        }
        if (link.peer() instanceof ReplicaId
            && message[0] == PeerMessage.VOUCHED
            && Decoder.decode(message, in -> PeerMessage.read(in.tag(), in))
                instanceof PeerMessage.Vouched answer) {
          vouchListener.accept(answer.vouch());
        }
        honest.received(mutating, message, permit);
      }

      @Override
      public void closed(Link link) {
        honest.closed(requireNonNull(wrapped.remove(link)));
      }
    };
  }

  private final class MutatingLink implements Link {
    private final Link link;

    /** The hash of the change that an admin last asked about on this connection. */
    private Digest askedChange = Digest.of(Bytes.EMPTY);

    MutatingLink(Link link) {
      this.link = link;
    }

    @Override
    public Principal peer() {
      return link.peer();
    }

    @Override
    public void send(byte[] message) {
      if (ignoredPeers.contains(peer())) {
        return;
      }
      // A Byzantine replica has few chances to lie in collected replies, so it takes half of them.
      int collecting = peer() instanceof ClientId ? ToClient.COLLECTED : PeerMessage.REPLY_MACS;
      boolean mutates = scheduler.chance(message[0] == collecting ? 0.5 : mutationChance);
      if (message[0] == AdminMessage.ADMIN) {
        link.send(
            random.nextBoolean()
                ? mutateForAdmin(Decoder.decode(message, AdminMessage::read), askedChange)
                    .encode()
                : message);
        return;
      }
      if (peer() instanceof ClientId) {
        link.send(
            mutates ? mutateForClient(Decoder.decode(message, ToClient::read)).encode() : message);
        return;
      }
      link.send(
          mutates && message[0] != PeerMessage.PROTOCOL
              ? mutateForPeer(Decoder.decode(message, in -> PeerMessage.read(in.tag(), in)))
                  .encode()
              : message);
      if (sentMessages.size() < MAX_SENT_MESSAGES) {
        sentMessages.add(message);
      } else if (scheduler.chance(mutationChance / 10)) {
        link.send(sentMessages.set(random.nextInt(MAX_SENT_MESSAGES), message));
      }
    }

    @Override
    public void reject(String reason) {}
  }

  private ToClient mutateForClient(ToClient original) {
    if (original instanceof ToClient.Reply reply) {
      return scheduler.chance(0.1) && reply.results().bytes().size() <= EncodedResults.SMALL_BYTES
          ? falsify(new ToClient.Collected(reply, madeUpMacs(), 0))
          : falsify(reply);
    }
    if (original instanceof ToClient.Collected collected) {
      return falsify(collected);
    }
    if (original instanceof ToClient.ReadAnswers answers) {
      oldAnswers = oldAnswers == null || scheduler.chance(0.3) ? answers : oldAnswers;
      return new ToClient.ReadAnswers(
          answers.epoch(), answers.round(), oldAnswers.position(), oldAnswers.results());
    }
    return original;
  }

  private AdminMessage mutateForAdmin(AdminMessage original, Digest askedChange) {
    Keyring signer = keyring.get().orElse(null);
    if (!(original instanceof AdminMessage.Ready ready) || signer == null) {
      return original;
    }
    Readiness real = ready.readiness();
    List<Long> counters = real.counters().stream()
        .map(value -> scheduler.pick(List.of(0L, value, scheduler.perturb(value), value + 100)))
        .toList();
    return new AdminMessage.Ready(
        ready.lastSlot(),
        Readiness.sign(
            signer, real.replica(), askedChange, real.lastSlot(), real.lastTime(), "", counters));
  }

  private PeerMessage mutateForPeer(PeerMessage original) {
    if (original instanceof PeerMessage.StatePart part) {
      return new PeerMessage.StatePart(part.id(), garble(part.values(), Bytes.utf8("a lie")));
    }
    if (original instanceof PeerMessage.HistoryPart part) {
      return new PeerMessage.HistoryPart(
          part.after(), garble(part.batches(), Digest.of(Bytes.EMPTY)));
    }
    if (original instanceof PeerMessage.Offer offer) {
      return new PeerMessage.Offer(new Batch(
          offer.batch().time() + 1,
          offer.batch().seed(),
          offer.batch().envelopes(),
          random.nextBoolean() ? offer.batch().certificates() : List.of()));
    }
    if (original instanceof PeerMessage.AskToVouch ask) {
      return new PeerMessage.AskToVouch(ask.list(), garble(ask.macs(), NO_MAC));
    }
    if (original instanceof PeerMessage.ReplyMacs macs) {
      return new PeerMessage.ReplyMacs(
          macs.position(),
          scheduler.pick(List.of(CommitLevel.values())),
          macs.entries().stream()
              .map(entry -> new PeerMessage.ReplyMacs.Entry(
                  entry.client(),
                  entry.session(),
                  entry.first(),
                  random.nextBoolean() ? NO_MAC : scheduler.pick(macs.entries()).mac()))
              .toList());
    }
    if (original instanceof PeerMessage.Vouched answer) {
      return new PeerMessage.Vouched(answer.list(), falsify(answer));
    }
    return original;
  }

  private ToClient.Reply falsify(ToClient.Reply reply) {
    Position real = reply.position();
    Position position = new Position(
        real.view() + random.nextInt(3), real.slot() + random.nextInt(2), real.history());
    EncodedResults results = scheduler.pick(List.of(
        reply.results(),
        reply.results(),
        EncodedResults.NONE,
        EncodedResults.whole(Bytes.EMPTY),
        EncodedResults.whole(Bytes.of(Result.failed("a lie").encode()))));
    return new ToClient.Reply(
        reply.epoch(),
        random.nextBoolean() ? real : position,
        scheduler.pick(List.of(CommitLevel.values())),
        reply.session(),
        reply.first(),
        results);
  }

  private List<ToClient.ReplyMac> madeUpMacs() {
    return peers.keySet().stream()
        .map(peer -> new ToClient.ReplyMac((ReplicaId) peer, CommitLevel.FINAL, NO_MAC))
        .toList();
  }

  /**
   * Returns a collected reply with a false reply of the primary's or a false lag, and with MACs
   * that are repeated, are those of an earlier reply, or claim to be final.
   */
  private ToClient.Collected falsify(ToClient.Collected real) {
    List<ToClient.ReplyMac> macs = new ArrayList<>();
    for (ToClient.ReplyMac mac : scheduler.chance(0.2) ? oldMacs : real.macs()) {
      macs.add(scheduler.pick(
          List.of(mac, mac, new ToClient.ReplyMac(mac.replica(), CommitLevel.FINAL, mac.mac()))));
    }
    oldMacs = real.macs();
    return new ToClient.Collected(
        falsify(real.reply()),
        macs.isEmpty() || scheduler.chance(0.8) ? macs : garble(macs, macs.get(0)),
        scheduler.chance(0.2) ? 1_000_000 : real.lagMillis());
  }

  /** Returns a vouch for random envelopes, which is usually validly signed. */
  private Vouch falsify(PeerMessage.Vouched answer) {
    BitSet bits = BitSet.valueOf(new long[] {random.nextLong()});
    Signature real = answer.vouch().signature();
    return keyring
        .get()
        .filter(unused -> scheduler.chance(0.8))
        .map(signer -> Vouch.sign(signer, real.signer(), answer.list(), bits))
        .orElseGet(() -> new Vouch(Bytes.of(bits.toByteArray()), real));
  }

  /**
   * Returns a copy of a list in which one random element is replaced, by the forged value or by any
   * element of the list.
   */
  private <T> List<T> garble(List<T> original, T forged) {
    List<T> garbled = new ArrayList<>(original);
    if (!garbled.isEmpty()) {
      garbled.set(
          random.nextInt(garbled.size()), random.nextBoolean() ? forged : scheduler.pick(original));
    }
    return garbled;
  }
}
