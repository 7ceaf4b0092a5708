package dev.tagma.internal.replica.collect;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
import dev.tagma.internal.replica.reply.CollectableReply;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;

/**
 * Sends the replies that are collected. A backup sends the primary one message for a slot, with a
 * MAC of each reply. The primary sends each client its own reply with enough of those MACs. It
 * cannot forge a MAC, and learns no result from one.
 *
 * <p>It runs on the ordering stage, so that a long operation in a later slot does not hold up the
 * replies of an earlier one.
 */
public final class ReplyCollector {
  /** At the first tick after a reply has waited this long, it is sent with the MACs that it has. */
  private static final long WAIT_MILLIS = 50;

  /** How many messages of each backup are kept for slots that the primary has not finished. */
  private static final int EARLY_MESSAGES = 32;

  /**
   * Names a reply. A client can choose its numbers so that many names have one hash code, and a
   * hash map then stays quick only if it can order them.
   */
  private record ReplyId(Position position, ClientId client, SessionId session, long first)
      implements Comparable<ReplyId> {
    private static final Comparator<ReplyId> ORDER = Comparator.comparingLong(ReplyId::first)
        .thenComparingLong(id -> id.session().nonce())
        .thenComparingLong(id -> id.session().startSlot());

    @Override
    public int compareTo(ReplyId other) {
      return ORDER.compare(this, other);
    }
  }

  private final ReplicaId self;
  private final ClusterConfig cluster;
  private final Function<ClientId, MacKey> keys;
  private final Peers peers;
  private final Clock clock;
  private final ReplicaListener listener;

  /** The primary's replies that wait for MACs, oldest first. */
  private final Map<ReplyId, PendingCollection> pending = new LinkedHashMap<>();

  /** Each backup's latest messages, oldest first. A backup often executes before the primary. */
  private final Map<ReplicaId, Deque<PeerMessage.ReplyMacs>> early = new TreeMap<>();

  public ReplyCollector(
      ReplicaId self,
      ClusterConfig cluster,
      Function<ClientId, MacKey> keys,
      Peers peers,
      StageContext context) {
    this.self = self;
    this.cluster = cluster;
    this.keys = keys;
    this.peers = peers;
    clock = context.clock();
    listener = context.listener();
  }

  /** Takes one or more of this replica's replies, all with one position and commit level. */
  public void onOwnReplies(List<CollectableReply> replies) {
    ToClient.Reply first = replies.get(0).reply();
    ReplicaId primary = cluster.primary(first.position().view());
    if (primary.equals(self)) {
      open(replies, first.position());
    } else {
      List<PeerMessage.ReplyMacs.Entry> entries =
          replies.stream().map(this::entryOf).toList();
      peers.send(
          primary,
          new PeerMessage.ReplyMacs(first.position(), first.commitLevel(), entries).encode());
    }
  }

  public void onReplyMacs(ReplicaId backup, PeerMessage.ReplyMacs message) {
    match(backup, message);
    Deque<PeerMessage.ReplyMacs> kept = early.computeIfAbsent(backup, unused -> new ArrayDeque<>());
    kept.add(message);
    if (kept.size() > EARLY_MESSAGES) {
      kept.remove();
    }
  }

  /** Sends the replies that have waited too long, whose clients will then ask every replica. */
  public void onTick() {
    long now = clock.elapsedMillis();
    pending.values().removeIf(collection -> {
      boolean isOverdue = now - collection.openedAtMillis() >= WAIT_MILLIS;
      if (isOverdue) {
        send(collection, now);
      }
      return isOverdue;
    });
  }

  private PeerMessage.ReplyMacs.Entry entryOf(CollectableReply own) {
    return new PeerMessage.ReplyMacs.Entry(
        own.client(),
        own.reply().session(),
        own.reply().first(),
        keys.apply(own.client()).mac(MacKey.Purpose.REPLY, own.reply()));
  }

  private void open(List<CollectableReply> replies, Position position) {
    long now = clock.elapsedMillis();
    for (CollectableReply own : replies) {
      PendingCollection collection = new PendingCollection(cluster, own, now);
      if (collection.isComplete()) {
        send(collection, now);
      } else {
        pending.put(
            new ReplyId(
                position, own.client(), own.reply().session(), own.reply().first()),
            collection);
      }
    }
    early.forEach((backup, kept) -> {
      kept.removeIf(message -> message.position().slot() < position.slot());
      kept.stream()
          .filter(message -> message.position().equals(position))
          .forEach(message -> match(backup, message));
    });
  }

  private void match(ReplicaId backup, PeerMessage.ReplyMacs message) {
    long now = clock.elapsedMillis();
    for (PeerMessage.ReplyMacs.Entry entry : message.entries()) {
      ReplyId id = new ReplyId(message.position(), entry.client(), entry.session(), entry.first());
      PendingCollection collection = pending.get(id);
      if (collection != null) {
        collection.add(new ToClient.ReplyMac(backup, message.commitLevel(), entry.mac()), now);
        if (collection.isComplete()) {
          pending.remove(id);
          send(collection, now);
        }
      }
    }
  }

  private void send(PendingCollection collection, long now) {
    collection.send(now);
    listener.onCollectedReply(collection.isComplete());
  }
}
