package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * The second round of a write or a write-back. It goes to every server, so that those which hold no
 * piece can still vouch for the stamp when another fails.
 */
final class Committing {
  private final Errand<?> errand;
  private final BlockId block;
  private final Stamp stamp;
  private final Runnable onReply;
  private final Map<Integer, Grant> grants = new TreeMap<>();

  /** How many grants each server was last shown. */
  private final Map<Integer, Integer> shown = new HashMap<>();

  private final Set<Integer> busy = new HashSet<>();
  private final Set<Integer> done = new HashSet<>();
  private final Set<Integer> refusers = new HashSet<>();
  private final Set<Integer> fenced = new HashSet<>();
  private boolean hasWaitedEnough;

  Committing(Errand<?> errand, BlockId block, Stamp stamp, Runnable onReply) {
    this.errand = errand;
    this.block = block;
    this.stamp = stamp;
    this.onReply = onReply;
  }

  /** Takes a grant, which must be for this very stamp: any other nonce must stay secret. */
  void add(int server, Grant grant) {
    grants.putIfAbsent(server, grant);
  }

  Map<Integer, Grant> grants() {
    return grants;
  }

  Set<Integer> done() {
    return done;
  }

  /** Shows a quorum's grants to each server that still needs them, and has not seen them all. */
  void send() {
    if (grants.size() < errand.shape.quorum()) {
      return;
    }
    for (int server : errand.shape.everyServer()) {
      if (!done.contains(server)
          && shown.getOrDefault(server, 0) < grants.size()
          && busy.add(server)) {
        shown.put(server, grants.size());
        errand.ask(
            server,
            new Request.Commit(block, stamp, Grant.show(grants, server)),
            Reply.Done.class,
            reply -> answered(server, true),
            refusal -> {
              if (refusal == Reply.Refusal.FENCED) {
                fenced.add(server);
              }
              answered(server, false);
            });
      }
    }
  }

  /** Returns whether a faulty server may have given a grant that others cannot use. */
  boolean wasRefused() {
    return refusers.stream().anyMatch(grants::containsKey);
  }

  /** Returns the servers which have said that a rewrite outranks this stamp. */
  Set<Integer> fenced() {
    return fenced;
  }

  boolean needsGrants() {
    return !isSafe() || wasRefused();
  }

  void onImpatience() {
    hasWaitedEnough = isSafe();
  }

  /**
   * Returns whether it is safe, and has had its time to reach all the servers that hold pieces. One
   * that is left out would keep its piece staged, and cost readers a second round.
   */
  boolean isOver() {
    return isSafe()
        && (hasWaitedEnough
            || (wasRefused()
                ? !errand.awaitsAny()
                : busy.stream()
                    .noneMatch(
                        server -> grants.containsKey(server) && errand.isConnected(server))));
  }

  /** Returns whether no later read can return an earlier write. */
  private boolean isSafe() {
    return done.size() >= errand.shape.quorum();
  }

  private void answered(int server, boolean agrees) {
    busy.remove(server);
    refusers.remove(server);
    (agrees ? done : refusers).add(server);
    onReply.run();
  }
}
