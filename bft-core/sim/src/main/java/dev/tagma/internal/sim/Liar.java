package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.PeerMessage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/**
 * A faulty replica's lies in what all protocols share: replies, batches, catch-up, state transfer,
 * complaints, and what it tells admins and retirees.
 */
final class Liar {
  private static final int REMEMBERED = 200;

  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final Map<Principal, Link> peers = new LinkedHashMap<>();
  private final Set<Principal> shunned = new HashSet<>();
  private final List<byte[]> said = new ArrayList<>();
  private ToClient.@Nullable Answers oldAnswers;
  private double lying;

  Liar(Scheduler scheduler) {

    this.scheduler = scheduler;
    random = scheduler.random();
  }

  /** Chooses anew how often it lies, and whom it tells nothing. */
  void changeHabits(Set<Principal> everyone) {
    lying = random.nextBoolean() ? 0.02 : random.nextDouble();
    shunned.clear();
    everyone.stream().filter(peer -> scheduler.chance(0.25)).forEach(shunned::add);
  }

  /** Sends a message to most of its peers. */
  void tell(PeerMessage message) {
    peers.values().stream()
        .filter(link -> scheduler.chance(0.7))
        .forEach(link -> link.send(message.encode()));
  }

  /** Returns a receiver whose connections lie. */
  Receiver wrap(Receiver honest) {
    Map<Link, Link> wrapped = new HashMap<>();
    return new Receiver() {
      @Override
      public void opened(Link link) {
        if (link.peer() instanceof ReplicaId) {
          peers.put(link.peer(), link);
        } else if (link.peer() instanceof Retired && scheduler.chance(0.5)) {
          link.send(new PeerMessage.HasState().encode());
        }
        honest.opened(wrapped.computeIfAbsent(link, LyingLink::new));
      }

      @Override
      public void received(Link link, byte[] message, Runnable done) {
        honest.received(requireNonNull(wrapped.get(link)), message, done);
      }

      @Override
      public void closed(Link link) {
        honest.closed(requireNonNull(wrapped.remove(link)));
      }
    };
  }

  private final class LyingLink implements Link {
    private final Link link;

    LyingLink(Link link) {
      this.link = link;
    }

    @Override
    public Principal peer() {
      return link.peer();
    }

    @Override
    public void send(byte[] message) {
      if (shunned.contains(peer())) {
        return;
      }
      boolean lies = scheduler.chance(lying);
      if (message[0] == AdminMessage.ADMIN) {
        link.send(
            random.nextBoolean()
                ? toAdmin(Decoder.decode(message, AdminMessage::read)).encode()
                : message);
        return;
      }
      if (peer() instanceof ClientId) {
        link.send(lies ? toClient(Decoder.decode(message, ToClient::read)).encode() : message);
        return;
      }
      link.send(
          lies && message[0] != PeerMessage.PROTOCOL
              ? toPeer(Decoder.decode(message, in -> PeerMessage.read(in.tag(), in)))
                  .encode()
              : message);
      if (said.size() < REMEMBERED) {
        said.add(message);
      } else if (scheduler.chance(lying / 10)) {
        link.send(said.set(random.nextInt(REMEMBERED), message));
      }
    }

    @Override
    public void reject(String reason) {}
  }

  private ToClient toClient(ToClient truth) {
    if (truth instanceof ToClient.Reply reply) {
      Position real = reply.position();
      Position position = new Position(
          real.view() + random.nextInt(3), real.slot() + random.nextInt(2), real.history());
      Results results = scheduler.pick(List.of(
          reply.results(),
          reply.results(),
          Results.NONE,
          Results.whole(Bytes.EMPTY),
          Results.whole(Bytes.of(Result.failed("a lie").encode()))));
      return new ToClient.Reply(
          reply.epoch(),
          random.nextBoolean() ? real : position,
          scheduler.pick(List.of(Firmness.values())),
          reply.session(),
          reply.first(),
          results);
    }
    if (truth instanceof ToClient.Answers answers) {
      oldAnswers = oldAnswers == null || scheduler.chance(0.3) ? answers : oldAnswers;
      return new ToClient.Answers(
          answers.epoch(), answers.round(), oldAnswers.position(), oldAnswers.results());
    }
    return truth;
  }

  private AdminMessage toAdmin(AdminMessage truth) {
    return truth instanceof AdminMessage.Ready ready
        ? new AdminMessage.Ready(
            ready.lastSlot(),
            "",
            ready.counters().stream()
                .map(value ->
                    scheduler.pick(List.of(0L, value, scheduler.shift(value), value + 100)))
                .toList())
        : truth;
  }

  private PeerMessage toPeer(PeerMessage truth) {
    if (truth instanceof PeerMessage.StatePart part) {
      return new PeerMessage.StatePart(part.id(), garble(part.values(), Bytes.utf8("a lie")));
    }
    if (truth instanceof PeerMessage.HistoryPart part) {
      return new PeerMessage.HistoryPart(
          part.after(), garble(part.batches(), Digest.of(Bytes.EMPTY)));
    }
    if (truth instanceof PeerMessage.Offer offer) {
      return new PeerMessage.Offer(new Batch(
          offer.batch().time() + 1, offer.batch().seed(), offer.batch().envelopes()));
    }
    return truth;
  }

  private <T> List<T> garble(List<T> truth, T lie) {
    List<T> garbled = new ArrayList<>(truth);
    if (!garbled.isEmpty()) {
      garbled.set(
          random.nextInt(garbled.size()), random.nextBoolean() ? lie : scheduler.pick(truth));
    }
    return garbled;
  }
}
