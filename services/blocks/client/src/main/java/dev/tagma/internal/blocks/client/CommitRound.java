package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.WriteTimestamp;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * The commit round of a write, a write-back or a rewrite (Loft paper, section 3.3.2).
 *
 * <p>The commit goes to all m+2f servers, including those that hold no fragment. They can then
 * report the timestamp in place of a failed server, so a read still takes one round.
 */
final class CommitRound {
  private final QuorumOperation<?> operation;
  private final BlockId block;
  private final WriteTimestamp timestamp;
  private final Runnable onReply;
  private final Map<Integer, PrepareAck> acks = new TreeMap<>();

  /** How many prepare acks were in the last commit that was sent to each server. */
  private final Map<Integer, Integer> acksSent = new HashMap<>();

  /** The servers that have yet to answer a commit. */
  private final Set<Integer> inFlight = new HashSet<>();

  private final Set<Integer> committed = new HashSet<>();
  private final Set<Integer> refusers = new HashSet<>();
  private final Set<Integer> fenced = new HashSet<>();
  private boolean hasWaitedEnough;

  CommitRound(
      QuorumOperation<?> operation, BlockId block, WriteTimestamp timestamp, Runnable onReply) {
    this.operation = operation;
    this.block = block;
    this.timestamp = timestamp;
    this.onReply = onReply;
  }

  /**
   * Adds a server's prepare ack, which must be for exactly this round's timestamp. The Loft paper's
   * pseudo-code also sends acks for other timestamps (section 3.3.2). With their nonces, a
   * Byzantine server could make the write take effect twice.
   */
  void add(int server, PrepareAck ack) {
    acks.putIfAbsent(server, ack);
  }

  Map<Integer, PrepareAck> acks() {
    return acks;
  }

  Set<Integer> committed() {
    return committed;
  }

  /**
   * Sends the commit, once there are prepare acks from a quorum. It goes to each server that has
   * not committed, is not being waited for, and has not yet been sent all the acks.
   */
  void send() {
    if (acks.size() < operation.codeParams.quorum()) {
      return;
    }
    for (int server : operation.codeParams.everyServer()) {
      if (!committed.contains(server)
          && acksSent.getOrDefault(server, 0) < acks.size()
          && inFlight.add(server)) {
        acksSent.put(server, acks.size());
        operation.ask(
            server,
            new BlockRequest.Commit(block, timestamp, PrepareAck.forServer(acks, server)),
            BlockReply.Done.class,
            reply -> onAnswer(server, true),
            refusal -> {
              if (refusal == BlockReply.Refusal.FENCED) {
                fenced.add(server);
              }
              onAnswer(server, false);
            });
      }
    }
  }

  /**
   * Returns whether a server that has prepared the write has refused its commit. A Byzantine
   * server's ack may hold an invalid MAC for that server, so acks from further servers are needed.
   */
  boolean wasRefusedByHolder() {
    return refusers.stream().anyMatch(acks::containsKey);
  }

  /**
   * Returns the servers that have refused the commit because they have prepared a rewrite with a
   * later timestamp. That timestamp is their <i>fence</i>, as {@link BlockRequest.Rewrite}
   * explains.
   */
  Set<Integer> fenced() {
    return fenced;
  }

  boolean needsMoreAcks() {
    return !isCommittedAtQuorum() || wasRefusedByHolder();
  }

  /** Stops waiting for the remaining servers, provided that a quorum has committed. */
  void onSoftTimeout() {
    hasWaitedEnough = isCommittedAtQuorum();
  }

  /**
   * Returns whether a quorum has committed, and the other servers that hold fragments have had time
   * to commit too. A holder that missed the commit would keep its fragment staged, and cost readers
   * a second round.
   */
  boolean isComplete() {
    return isCommittedAtQuorum()
        && (hasWaitedEnough
            || (wasRefusedByHolder()
                ? !operation.awaitsAny()
                : inFlight.stream()
                    .noneMatch(
                        server -> acks.containsKey(server) && operation.isConnected(server))));
  }

  /** Returns whether a quorum has committed, after which no read can return an earlier write. */
  private boolean isCommittedAtQuorum() {
    return committed.size() >= operation.codeParams.quorum();
  }

  private void onAnswer(int server, boolean hasCommitted) {
    inFlight.remove(server);
    refusers.remove(server);
    (hasCommitted ? committed : refusers).add(server);
    onReply.run();
  }
}
