package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.coding.CodeParameters;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * The base class of a client's operations that send requests to several servers. An operation ends
 * exactly once, with a result or a failure, within the client's timeout.
 *
 * <p>If servers keep an operation waiting, its <i>soft timeout</i> expires, and it asks more
 * servers or makes do with the replies that it has. The soft timeout can expire many times. This
 * lets an ordinary read or write begin by asking only a quorum (Loft paper, section 4).
 */
abstract class QuorumOperation<T> {
  private static final long MIN_SOFT_TIMEOUT_MILLIS = 250;
  private static final long MAX_SOFT_TIMEOUT_MILLIS = 1_000;

  /** The longest soft timeout of an operation that wants each server's own reply. */
  private static final long WAIT_FOR_EACH_MILLIS = 10_000;

  /** The refusals that a server would only repeat if it were asked again. */
  private static final Set<BlockReply.Refusal> PERMANENT_REFUSALS = EnumSet.of(
      BlockReply.Refusal.NO_SUCH_BLOCK,
      BlockReply.Refusal.READ_ONLY,
      BlockReply.Refusal.FULL,
      BlockReply.Refusal.NOT_ADMIN,
      BlockReply.Refusal.IN_USE,
      BlockReply.Refusal.REBUILDING);

  final BlockClientCore core;
  final CodeParameters codeParams;

  /**
   * Whether the operation wants each server's own reply, as a repair does, so that no other server
   * can answer in its place. Its soft timeout is then long and fixed.
   */
  private final boolean waitsForEachServer;

  private final Set<BlockClientCore.PendingRequest> pendingRequests = new LinkedHashSet<>();
  private final Map<Integer, BlockReply.Refusal> refusals = new TreeMap<>();
  /** The pairs of a server and a type of request that the server has answered at least once. */
  private final Set<Map.Entry<Integer, Class<?>>> answeredRequestTypes = new HashSet<>();

  private Consumer<T> onResult = result -> {};
  private Consumer<BlockFailure> onFailure = failure -> {};
  private long deadline;
  /** When the operation sent its first requests, or -1 while it waits for connections. */
  private long begunAt = -1;

  private long softDeadline;
  private boolean ended;

  QuorumOperation(BlockClientCore core, boolean waitsForEachServer) {
    this.core = core;
    this.waitsForEachServer = waitsForEachServer;
    codeParams = core.codeParams;
  }

  /** Sends the first requests. It is called once, when enough servers are connected. */
  abstract void begin();

  /**
   * Called when the soft timeout expires. Unless the operation wants each server's own reply, it is
   * also called when a server that has yet to answer disconnects.
   */
  abstract void onSoftTimeout();

  /** Returns how many servers must be connected before the operation begins. */
  int serversNeeded() {
    // With fewer than a quorum a write could not commit, and would only leave fragments staged.
    return codeParams.quorum();
  }

  /**
   * Returns whether a refusal is permanent. The operation fails once more than f servers have
   * refused it permanently, since the rest are then no quorum.
   */
  boolean isPermanent(BlockReply.Refusal why) {
    return PERMANENT_REFUSALS.contains(why);
  }

  /** Starts the operation and its timeout. Exactly one of the two callbacks is called, once. */
  final void run(Consumer<T> then, Consumer<BlockFailure> otherwise) {
    onResult = then;
    onFailure = otherwise;
    deadline = now() + core.timeoutMillis;
    core.add(this);
    // If the client is closed, the operation fails only when tick() is next called. Failing here
    // would start the next queued operation from this one's callback, and so recurse through the
    // whole queue.
    if (!core.isClosed()) {
      beginIfReady();
    }
  }

  final void tick() {
    if (ended) {
      return;
    }
    if (core.isClosed()) {
      fail(BlockFailure.CLOSED);
    } else if (now() >= deadline) {
      fail("too few servers served it within " + core.timeoutMillis / 1000.0 + " s", true);
    } else if (begunAt < 0) {
      beginIfReady();
    } else if (now() >= softDeadline) {
      pendingRequests.stream()
          .filter(pending -> now() - pending.askedAt >= MIN_SOFT_TIMEOUT_MILLIS)
          .forEach(pending -> core.ranking.recordLate(pending.server));
      restartSoftTimeout(now() - begunAt);
      onSoftTimeout();
    }
  }

  final void onDisconnected(int server) {
    if (!ended && !waitsForEachServer && awaits(server)) {
      onSoftTimeout();
    }
  }

  /**
   * Sends a request to a server. A reply of the expected type goes to {@code then}, and a refusal
   * goes to {@code otherwise}. A reply of any other type counts as the refusal
   * {@code INCONSISTENT}.
   */
  final <R extends BlockReply> void ask(
      int server,
      BlockRequest request,
      Class<R> type,
      Consumer<R> then,
      Consumer<BlockReply.Refusal> otherwise) {
    if (ended) {
      return;
    }
    // The list lets the callback refer to the pending request that it belongs to.
    List<BlockClientCore.PendingRequest> self = new ArrayList<>(1);
    self.add(core.new PendingRequest(server, request, reply -> {
      self.forEach(pendingRequests::remove);
      // Only a server's first reply to each type of request restarts the soft timeout. Otherwise a
      // Byzantine server could postpone it for ever by replying again and again.
      if (!waitsForEachServer && answeredRequestTypes.add(Map.entry(server, request.getClass()))) {
        restartSoftTimeout(2 * (now() - begunAt));
      }
      if (type.isInstance(reply)) {
        // A successful reply clears the server's earlier refusal, except FENCED, because the fence
        // is still there.
        refusals.computeIfPresent(
            server, (unused, why) -> why == BlockReply.Refusal.FENCED ? why : null);
        then.accept(type.cast(reply));
      } else {
        onRefusal(
            server,
            reply instanceof BlockReply.Refusal why ? why : BlockReply.Refusal.INCONSISTENT,
            otherwise);
      }
    }));
    pendingRequests.addAll(self);
    self.get(0).ask();
  }

  /** Returns whether any connected server has yet to answer a request of this operation. */
  final boolean awaitsAny() {
    return pendingRequests.stream().anyMatch(pending -> isConnected(pending.server));
  }

  final boolean awaits(int server) {
    return pendingRequests.stream().anyMatch(pending -> pending.server == server);
  }

  final boolean isConnected(int server) {
    return core.connected().contains(server);
  }

  /** Returns the m+f servers to ask first, in order of preference. */
  final List<Integer> preferredQuorum() {
    return core.ranking.order(core.connected()).subList(0, codeParams.quorum());
  }

  final void finish(T result) {
    if (end()) {
      onResult.accept(result);
    }
  }

  private void beginIfReady() {
    // A new client waits briefly until it has tried every server. Otherwise its first writes might
    // send whole blocks to the last f servers, only because those connected sooner.
    if (core.hasTriedAllServers(softTimeoutMillis(MAX_SOFT_TIMEOUT_MILLIS))
        && core.connected().size() >= serversNeeded()) {
      begunAt = now();
      restartSoftTimeout(MAX_SOFT_TIMEOUT_MILLIS);
      begin();
    }
  }

  private void restartSoftTimeout(long millis) {
    softDeadline = now() + softTimeoutMillis(millis);
  }

  /**
   * Returns the length of a soft timeout: {@code millis}, limited to between 250 ms and 1 s. An
   * operation that wants each server's own reply gets a fifth of the client's timeout instead, up
   * to 10 s. For example, a timeout of 30 s gives it 6 s.
   */
  private long softTimeoutMillis(long millis) {
    return waitsForEachServer
        ? Math.min(WAIT_FOR_EACH_MILLIS, core.timeoutMillis / 5)
        : Math.max(MIN_SOFT_TIMEOUT_MILLIS, Math.min(MAX_SOFT_TIMEOUT_MILLIS, millis));
  }

  private void onRefusal(
      int server, BlockReply.Refusal why, Consumer<BlockReply.Refusal> otherwise) {
    refusals.put(server, why);
    if (PERMANENT_REFUSALS.contains(why)) {
      core.ranking.recordLate(server);
    }
    if (refusals.values().stream().filter(this::isPermanent).count() > codeParams.f()) {
      fail("too many servers refuse", false);
    } else {
      otherwise.accept(why);
    }
  }

  private void fail(String summary, boolean listsSilentServers) {
    Map<Integer, String> reasons = new TreeMap<>();
    codeParams.everyServer().stream()
        .filter(server -> listsSilentServers && (awaits(server) || !isConnected(server)))
        .forEach(server -> reasons.put(server, core.whySilent(server)));
    refusals.forEach((server, why) -> reasons.put(server, why.reason()));
    StringBuilder text = new StringBuilder(summary);
    reasons.forEach(
        (server, why) -> text.append("; server ").append(server).append(": ").append(why));
    fail(new BlockFailure(
        text.toString(),
        refusals.values().stream().filter(BlockReply.Refusal.READ_ONLY::equals).count()
            > codeParams.f()));
  }

  private void fail(BlockFailure failure) {
    if (end()) {
      onFailure.accept(failure);
    }
  }

  /** Ends the operation and cancels its pending requests. Returns false if it had already ended. */
  private boolean end() {
    if (ended) {
      return false;
    }
    ended = true;
    pendingRequests.forEach(BlockClientCore.PendingRequest::cancel);
    core.remove(this);
    return true;
  }

  private long now() {
    return core.clock.elapsedMillis();
  }
}
