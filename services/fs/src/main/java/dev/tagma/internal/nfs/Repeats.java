package dev.tagma.internal.nfs;

import dev.tagma.internal.fs.CallId;
import dev.tagma.internal.nfs.Receipts.Arrival;
import dev.tagma.internal.nfs.Receipts.Reply;
import dev.tagma.internal.util.Clock;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * Tells a retransmission from a new call that looks the same, xid included. The call is new if the
 * earlier reply had reached the client. In doubt it is a retransmission, because clients that
 * retransmit are common and right, and those that repeat their xids are rare.
 *
 * <p>It remembers the same calls as the replicas do: the last few of each place.
 */
final class Repeats {
  /** How long a client is given to read a reply or to close, before the reply counts as lost. */
  private static final long WAIT_MILLIS = 1_000;

  /** A client that closes with a reply unread may send a reset a moment after its FIN. */
  private static final long RESET_MILLIS = 20;

  /** What a change is. */
  enum Verdict {
    /** This gateway has answered nothing like it. The replicas know if another gateway has. */
    UNSEEN,
    RETRANSMISSION,
    /** It is a new call, which the replicas might take for a retransmission. */
    REPEAT
  }

  /** A change that has been answered, with the first eight bytes of its digest. */
  private record Answered(int xid, long digest, Reply reply) {}

  /** The latest changes of one place, oldest first. */
  private static final class Place {
    final List<Answered> latest = new ArrayList<>(CallId.RESULTS_PER_PLACE + 1);

    /** Whether the results from before this gateway started are gone. */
    boolean isKnownWhole;
  }

  private final Map<Integer, Place> places = new HashMap<>();
  private final TcpPoller poller;

  Repeats(ScheduledExecutorService loop) {
    poller = new TcpPoller(loop, TcpTable::read);
  }

  /** Gives a verdict, at once or after about a second. No change of its place may be under way. */
  void judge(CallId id, Arrival call, Consumer<Verdict> then) {
    Place place = placeOf(id);
    Optional<Reply> earlier = Optional.empty();
    boolean followsAnother = false;
    for (Answered each : place.latest) {
      if (each.digest() == digestOf(id)) {
        earlier = Optional.of(each.reply());
      } else if (each.xid() == id.xid() && idlePeriodsBetween(each.reply(), call) > 0) {
        // A client that gives an xid to another call has finished with the first.
        each.reply().markReceived();
        followsAnother = true;
      }
    }
    if (earlier.isPresent()) {
      compare(
          earlier.get(),
          call,
          isNew -> then.accept(isNew ? Verdict.REPEAT : Verdict.RETRANSMISSION));
    } else {
      then.accept(followsAnother && !place.isKnownWhole ? Verdict.REPEAT : Verdict.UNSEEN);
    }
  }

  /** Notes the reply to a change. A repeat has pushed all earlier results out of its place. */
  void remember(CallId id, Verdict verdict, Reply reply) {
    Place place = placeOf(id);
    long digest = digestOf(id);
    if (verdict == Verdict.RETRANSMISSION) {
      place.latest.replaceAll(
          each -> each.digest() == digest ? new Answered(id.xid(), digest, reply.late()) : each);
      return;
    }
    if (verdict == Verdict.REPEAT) {
      place.latest.clear();
      place.isKnownWhole = true;
    }
    place.latest.add(new Answered(id.xid(), digest, reply));
    if (place.latest.size() > CallId.RESULTS_PER_PLACE) {
      place.latest.remove(0);
      place.isKnownWhole = true;
    }
  }

  /** Finds out whether a client that has closed its end gets its replies, and then closes. */
  void awaitLastReceipt(Receipts connection, Runnable close) {
    Optional<Integer> port = connection.port();
    if (port.isEmpty() || !connection.isInDoubt()) {
      close.run();
      return;
    }
    long start = Clock.SYSTEM.elapsedMillis();
    poller.until(port.get(), connection, new Predicate<>() {
      /** A table that changes while it is read can leave a socket out. */
      private int timesMissing;

      @Override
      public boolean test(TcpTable table) {
        long waited = Clock.SYSTEM.elapsedMillis() - start;
        connection.learn(table, waited >= RESET_MILLIS);
        timesMissing += connection.gatewaySocket(table).isEmpty() ? 1 : 0;
        boolean isOver = !connection.isInDoubt() || timesMissing > 1 || waited >= WAIT_MILLIS;
        if (isOver) {
          close.run();
        }
        return isOver;
      }
    });
  }

  private void compare(Reply earlier, Arrival call, Consumer<Boolean> isNew) {
    Optional<Integer> port = call.connection().port();
    boolean isSameConnection = earlier.connection().equals(call.connection());
    // What has read a mount's reply may be a tunnel, which has lost it since.
    boolean isInDoubt = isSameConnection
        ? mayHaveCrossed(earlier, call)
        : call.connection().resumes(earlier.connection(), call);
    if (port.isEmpty() || isInDoubt) {
      isNew.accept(false);
      return;
    }
    long deadline = Clock.SYSTEM.elapsedMillis() + WAIT_MILLIS;
    poller.until(port.get(), earlier.connection(), table -> {
      earlier.connection().learn(table, false);
      Optional<Boolean> answer = isSameConnection
          ? Optional.of(isNewOnItsConnection(earlier, call, table))
          : isNewOnAnother(earlier, call, table, deadline);
      answer.ifPresent(isNew);
      return answer.isPresent();
    });
  }

  /**
   * Returns whether a call may have been on its way while the earlier reply was: behind other
   * calls, or sent by a client whose patience had just run out.
   */
  private static boolean mayHaveCrossed(Reply earlier, Arrival call) {
    long idlePeriods = idlePeriodsBetween(earlier, call);
    return idlePeriods <= 0
        || (idlePeriods == 1 && !earlier.isPrompt() && !call.connection().reusesXids());
  }

  /** The network may have held up the reply to a client on another host for any time. */
  private static boolean isNewOnItsConnection(Reply earlier, Arrival call, TcpTable table) {
    Receipts connection = call.connection();
    if (earlier.isReceived() || connection.clientSocket(table).isPresent()) {
      return earlier.isReceived();
    }
    return connection.reusesXids()
        || call.millis() - earlier.calledMillis() < Receipts.RETRANSMIT_MILLIS;
  }

  /** Returns nothing while the earlier reply may yet be read. */
  private static Optional<Boolean> isNewOnAnother(
      Reply earlier, Arrival call, TcpTable table, long deadline) {
    Receipts connection = call.connection();
    // The call may have lain in a connection that its client gave up before it retransmitted.
    if (connection.isOlderThan(earlier.connection())
        && connection
            .gatewaySocket(table)
            .filter(TcpTable.Socket::isEstablished)
            .isEmpty()) {
      return Optional.of(false);
    }
    boolean isSettled = earlier.isReceived()
        || earlier.connection().port().isEmpty()
        || Clock.SYSTEM.elapsedMillis() >= deadline;
    return isSettled ? Optional.of(earlier.isReceived()) : Optional.empty();
  }

  /** Returns 0 or less if the call came first, or on another connection. */
  private static long idlePeriodsBetween(Reply reply, Arrival call) {
    return reply.connection().equals(call.connection()) ? call.idleCount() - reply.idleCount() : 0;
  }

  private Place placeOf(CallId id) {
    return places.computeIfAbsent(id.resultPlace(), unused -> new Place());
  }

  private static long digestOf(CallId id) {
    return id.digest().asByteBuffer().getLong();
  }
}
