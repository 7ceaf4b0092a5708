package dev.tagma.internal.nfs;

import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.nfs.ReplyTracker.Arrival;
import dev.tagma.internal.nfs.ReplyTracker.QueuedReply;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * Tells a retransmitted command from a <i>repeat</i>: a new call that looks the same as an earlier
 * call, including its xid. A call is a repeat if the reply to the earlier call had reached the
 * client. In doubt it counts as a retransmission, because clients that retransmit are common and
 * correct, and clients that reuse xids are rare.
 *
 * <p>Like the replicas' duplicate request cache, the detector remembers the last four commands of
 * each bucket. It knows only those that this gateway has answered since it started.
 */
final class RetransmissionDetector {
  /**
   * How long a client gets to read a reply or to close its connection, before the reply counts as
   * lost.
   */
  private static final long WAIT_MILLIS = 1_000;

  /**
   * How long to wait for a reset after a client has closed its end. A client that closes with a
   * reply unread may send the reset a moment after its FIN.
   */
  private static final long RESET_WAIT_MILLIS = 20;

  /** How a command relates to the commands that this gateway has answered before. */
  enum Verdict {
    /**
     * This gateway remembers no call that looks the same. If another gateway has answered such a
     * call, the replicas find its result in their cache.
     */
    UNSEEN,
    /**
     * The call looks the same as an earlier call whose reply may not have reached the client. It
     * must get the earlier result.
     */
    RETRANSMISSION,
    /**
     * The call is new and must run, but it looks the same as an earlier call whose result the
     * replicas may have cached. That result must first be evicted by fillers: commands that fail,
     * and only take its place in the cache.
     */
    REPEAT
  }

  /**
   * A command that this gateway has answered.
   *
   * @param digest the first eight bytes of the call's digest
   */
  private record AnsweredCommand(int xid, long digest, QueuedReply reply) {}

  /** The latest answered commands of one cache bucket, oldest first. */
  private static final class Bucket {
    final List<AnsweredCommand> latest = new ArrayList<>(CallId.RESULTS_PER_BUCKET + 1);

    /**
     * Whether all results from before this gateway started have been evicted from the replicas'
     * bucket, so that it holds no older call that is missing here.
     */
    boolean olderResultsEvicted;
  }

  private final Map<Integer, Bucket> buckets = new HashMap<>();
  private final TcpTablePoller poller;

  RetransmissionDetector(ScheduledExecutorService loop) {
    poller = new TcpTablePoller(loop, TcpTable::read);
  }

  /**
   * Classifies a command, and passes the verdict to {@code then}, either at once or within about a
   * second. No other command of the same bucket may be in progress.
   */
  void classify(CallId id, Arrival call, Consumer<Verdict> then) {
    Bucket bucket = bucketOf(id);
    Optional<QueuedReply> earlier = Optional.empty();
    boolean isXidReused = false;
    for (AnsweredCommand each : bucket.latest) {
      if (each.digest() == digestOf(id)) {
        earlier = Optional.of(each.reply());
      } else if (each.xid() == id.xid() && idlePeriodsBetween(each.reply(), call) > 0) {
        // A client that reuses an xid for a different call has finished with the earlier call, and
        // so has received its reply.
        each.reply().markReceived();
        isXidReused = true;
      }
    }
    if (earlier.isPresent()) {
      decideIfNew(
          earlier.get(),
          call,
          isNew -> then.accept(isNew ? Verdict.REPEAT : Verdict.RETRANSMISSION));
    } else {
      // If the client reuses xids, the replicas may hold a result from before this gateway started
      // for a call that looks the same. The call is then treated as a repeat, which evicts that
      // result.
      then.accept(isXidReused && !bucket.olderResultsEvicted ? Verdict.REPEAT : Verdict.UNSEEN);
    }
  }

  /**
   * Records the reply to a command, and mirrors what the command did to the replicas' cache. For a
   * repeat, the fillers have evicted all earlier results from the bucket.
   */
  void remember(CallId id, Verdict verdict, QueuedReply reply) {
    Bucket bucket = bucketOf(id);
    long digest = digestOf(id);
    if (verdict == Verdict.RETRANSMISSION) {
      bucket.latest.replaceAll(each ->
          each.digest() == digest ? new AnsweredCommand(id.xid(), digest, reply.asLate()) : each);
      return;
    }
    if (verdict == Verdict.REPEAT) {
      bucket.latest.clear();
      bucket.olderResultsEvicted = true;
    }
    bucket.latest.add(new AnsweredCommand(id.xid(), digest, reply));
    if (bucket.latest.size() > CallId.RESULTS_PER_BUCKET) {
      bucket.latest.remove(0);
      bucket.olderResultsEvicted = true;
    }
  }

  /**
   * Runs {@code close} for a connection whose client has closed its end. If a command's reply is
   * not known to have been read, it first watches the TCP table for up to a second to find out,
   * because that cannot be learnt once the socket is closed.
   */
  void confirmRepliesThenClose(ReplyTracker connection, Runnable close) {
    Optional<Integer> port = connection.port();
    if (port.isEmpty() || !connection.hasUnconfirmedReplies()) {
      close.run();
      return;
    }
    long start = Clock.SYSTEM.elapsedMillis();
    poller.pollUntil(port.get(), connection, new Predicate<>() {
      /**
       * How many readings of the TCP table have lacked the gateway's socket. One miss proves
       * nothing, because a table that changes while it is read can omit a socket.
       */
      private int timesMissing;

      @Override
      public boolean test(TcpTable table) {
        long waited = Clock.SYSTEM.elapsedMillis() - start;
        connection.updateReceivedBytes(table, waited >= RESET_WAIT_MILLIS);
        timesMissing += connection.gatewaySocket(table).isEmpty() ? 1 : 0;
        boolean isOver =
            !connection.hasUnconfirmedReplies() || timesMissing > 1 || waited >= WAIT_MILLIS;
        if (isOver) {
          close.run();
        }
        return isOver;
      }
    });
  }

  /**
   * Decides whether a call that looks the same as an earlier call is new, from whether the earlier
   * reply had reached the client. It passes the answer to {@code isNew}.
   */
  private void decideIfNew(QueuedReply earlier, Arrival call, Consumer<Boolean> isNew) {
    Optional<Integer> port = call.connection().port();
    boolean isSameConnection = earlier.connection().equals(call.connection());
    // A mounted file system that reconnects resends the calls whose replies it lacks. So its call
    // counts as a retransmission even if the earlier reply was read from the socket: the reader may
    // have been a tunnel, which then lost the reply.
    boolean isInDoubt = isSameConnection
        ? mayHaveCrossed(earlier, call)
        : call.connection().isReconnectionOf(earlier.connection(), call);
    if (port.isEmpty() || isInDoubt) {
      isNew.accept(false);
      return;
    }
    long deadline = Clock.SYSTEM.elapsedMillis() + WAIT_MILLIS;
    poller.pollUntil(port.get(), earlier.connection(), table -> {
      earlier.connection().updateReceivedBytes(table, false);
      Optional<Boolean> answer = isSameConnection
          ? Optional.of(isNewOnSameConnection(earlier, call, table))
          : isNewOnOtherConnection(earlier, call, table, deadline);
      answer.ifPresent(isNew);
      return answer.isPresent();
    });
  }

  /**
   * Returns whether the client may have sent the call before it had the earlier reply on the same
   * connection. That is so if the connection has not been idle since that reply.
   *
   * <p>It is also so if the reply was late (it took a second or more), the connection has been idle
   * only once since, and the client is not known to reuse xids. The client's retransmission timer
   * may then have expired while the reply was on its way.
   */
  private static boolean mayHaveCrossed(QueuedReply earlier, Arrival call) {
    long idlePeriods = idlePeriodsBetween(earlier, call);
    return idlePeriods <= 0
        || (idlePeriods == 1 && !earlier.isPrompt() && !call.connection().reusesXids());
  }

  /**
   * Returns whether a call is new, given that the earlier reply was sent on the same connection. It
   * is new if the client is known to have read that reply. For a client on another host this cannot
   * be seen, and the network may have delayed the reply for any time. Its call is new only if it
   * reuses xids, or if the call came within a second of the earlier call, which is too soon for a
   * retransmission.
   */
  private static boolean isNewOnSameConnection(QueuedReply earlier, Arrival call, TcpTable table) {
    ReplyTracker connection = call.connection();
    if (earlier.isReceived() || connection.clientSocket(table).isPresent()) {
      return earlier.isReceived();
    }
    return connection.reusesXids()
        || call.millis() - earlier.calledMillis() < ReplyTracker.MIN_RETRANSMIT_MILLIS;
  }

  /**
   * Returns whether a call is new, given that the earlier reply was sent on another connection. The
   * result is empty while the client may still read that reply, so that the caller must ask again.
   */
  private static Optional<Boolean> isNewOnOtherConnection(
      QueuedReply earlier, Arrival call, TcpTable table, long deadline) {
    ReplyTracker connection = call.connection();
    // The call is on an older connection that its client has given up. It may be the original call,
    // read late, whose retransmission has already been answered on the newer connection.
    if (connection.isOlderThan(earlier.connection())
        && connection
            .gatewaySocket(table)
            .filter(TcpTable.Socket::isEstablished)
            .isEmpty()) {
      return Optional.of(false);
    }
    boolean isDecided = earlier.isReceived()
        || earlier.connection().port().isEmpty()
        || Clock.SYSTEM.elapsedMillis() >= deadline;
    return isDecided ? Optional.of(earlier.isReceived()) : Optional.empty();
  }

  /**
   * Returns how many times a connection became idle between a reply and a call. The result is 0 or
   * less if the call arrived first, and 0 if they are on different connections.
   */
  private static long idlePeriodsBetween(QueuedReply reply, Arrival call) {
    return reply.connection().equals(call.connection()) ? call.idleCount() - reply.idleCount() : 0;
  }

  private Bucket bucketOf(CallId id) {
    return buckets.computeIfAbsent(id.resultBucket(), unused -> new Bucket());
  }

  private static long digestOf(CallId id) {
    return id.digest().asByteBuffer().getLong();
  }
}
