package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.function.LongSupplier;

/**
 * The ordered path: numbers operations, sends them in signed envelopes, and resends those until a
 * quorum has answered, also after their callers have given up.
 *
 * <p>An operation's number never changes, and replicas run only the number that is next. So each
 * runs once, and in order, however often it is sent.
 */
final class Session {
  /**
   * A session that was idle for this long may have been evicted. It is tried with an empty
   * operation first, so that no command is left with an unknown outcome.
   */
  private static final long IDLE_MILLIS = 10_000;

  /**
   * Envelopes that may be in flight however small they are. Each costs every replica a signature.
   */
  private static final int EAGER_ENVELOPES = 2;

  private final Keyring keyring;
  private final Cluster cluster;
  private final ClientId self;
  private final Replicas replicas;
  private final RetryTimer timer;
  private final LongSupplier nonces;
  private final Stragglers stragglers;
  private final Deque<Flight> flights = new ArrayDeque<>();

  /** The highest view that each replica has replied from. */
  private final long[] views;

  private SessionId id;
  private long next;
  private long view;
  private long replierChosenAt = Long.MIN_VALUE;

  /** Until when the session is taken to be open. */
  private long freshUntil = Long.MIN_VALUE;

  /** Whether the one envelope in flight opens the session, or asks whether it is open. */
  private boolean probing;

  Session(
      Keyring keyring, ClientId self, Replicas replicas, RetryTimer timer, LongSupplier nonces) {
    this.keyring = keyring;
    this.cluster = keyring.cluster();
    this.self = self;
    this.replicas = replicas;
    this.timer = timer;
    this.nonces = nonces;
    views = new long[cluster.size()];
    stragglers = new Stragglers(cluster, replicas);
    id = new SessionId(1, nonces.getAsLong());
    replicas.attach(id);
  }

  /**
   * Goes on with the session of an earlier epoch. Its envelopes are signed anew under the same
   * numbers, and sent as the replicas connect.
   */
  void takeOver(Session old, long now) {
    id = old.id;
    next = old.next;
    probing = old.probing;
    freshUntil = old.freshUntil;
    replicas.attach(id);
    timer.restart(now);
    for (Flight flight : old.flights) {
      flights.add(seal(flight.first(), old.flights.element().first(), flight.calls(), now));
    }
  }

  /** Returns whether no call has been sent that may yet take effect. */
  boolean isIdle() {
    return flights.isEmpty() || probing;
  }

  /** Returns the replicas that have answered the oldest envelope. */
  Set<ReplicaId> answered() {
    return flights.isEmpty() ? Set.of() : flights.element().answered();
  }

  void connected(ReplicaId replica) {

    flights.forEach(flight -> replicas.send(replica, flight.retryMessage()));
  }

  /** Turns to the backups at once if the primary has gone, so that they can replace it. */
  void disconnected(ReplicaId replica) {
    if (replica.equals(cluster.primary(view))) {
      resend();
    }
  }

  /** Sends as many of the waiting calls as it is worth sending now. */
  void send(Deque<Call> waiting, long now) {
    if (flights.isEmpty() && now >= freshUntil) {
      probing = true;
      append(List.of(new Call.Probe()), now);
    }
    // Without a quorum a command stays here, where it can still fail as "not executed".
    while (!probing
        && !waiting.isEmpty()
        && replicas.connected() >= cluster.quorum()
        && hasRoomFor(waiting)) {
      append(Call.takeMessage(waiting, call -> true), now);
    }
  }

  void receive(ReplicaId sender, ToClient.Reply reply, long now) {
    if (!reply.session().equals(id)) {
      return;
    }
    stragglers.onReply(sender, reply, now);
    noteView(sender, reply.position().view());
    for (Flight flight : flights) {
      if (flight.first() == reply.first()) {
        flight.count(sender, reply, now);
      }
    }
    while (!flights.isEmpty()) {
      Flight.Agreed agreed = flights.element().agreed();
      if (agreed == null) {
        return;
      }
      view = Math.max(view, agreed.position().view());
      timer.restart(now);
      if (agreed.results().isEmpty()) {
        replace(agreed.position().slot());
      } else {
        land(flights.remove(), Result.readAll(agreed.results()), now);
      }
    }
  }

  void tick(long now) {
    for (Flight flight : flights) {
      if (flight.agreed() == null
          && !flight.hasAsked()
          && flight.lag(now) >= stragglers.waitMillis()) {
        chase(flight, now);
      }
    }
    if (!flights.isEmpty() && timer.fire(now)) {
      replaceReplier(flights.element(), now);
      replicas.attach(id);
      resend();
    }
  }

  /** Starts the slow path, or asks another replica for results of which only hashes have come. */
  private void chase(Flight flight, long now) {
    if (flight.withheldBy().isEmpty()) {
      stragglers.onWaitedInVain(now);
      flight.ask(false).ifPresent(replicas::broadcast);
    } else if (flight.lag(now) >= timer.roundTripMillis()) {
      // That of a flight from before the last change has been replaced already.
      if (flight.sentAt() >= replierChosenAt) {
        replaceReplier(flight, now);
      }
      cluster
          .replicas()
          .forEach(replica -> flight
              .ask(replica.equals(replicas.replier()))
              .ifPresent(ask -> replicas.send(replica, ask)));
    }
  }

  /**
   * Final replies match whatever their views, so a deposed primary's could hold the client back.
   * Late replies count here too.
   */
  private void noteView(ReplicaId sender, long theirs) {
    if (theirs > views[sender.index()]) {
      views[sender.index()] = theirs;
      long[] sorted = views.clone();
      Arrays.sort(sorted);
      view = Math.max(view, sorted[sorted.length - 1 - cluster.f()]);
    }
  }

  private void replaceReplier(Flight flight, long now) {
    if (!flight.withheldBy().isEmpty()) {
      replicas.chooseReplier(flight.withheldBy());
      replierChosenAt = now;
    }
  }

  private void resend() {
    flights.stream().filter(flight -> flight.agreed() == null).forEach(flight -> {
      replicas.broadcast(flight.retryMessage());
      flight.ask(false).ifPresent(replicas::broadcast);
    });
  }

  private boolean hasRoomFor(Deque<Call> waiting) {
    if (flights.size() < EAGER_ENVELOPES) {
      return true;
    }
    long calls = 0;
    long bytes = 0;
    for (Flight flight : flights) {
      calls += flight.calls().size();
      bytes += flight.bytes();
    }
    return flights.size() < Limits.ENVELOPES_IN_FLIGHT
        && bytes < 2L * Limits.PAYLOAD_BYTES
        && waiting.size() >= Math.min(calls / 2, Limits.ENVELOPE_OPERATIONS);
  }

  private void append(List<Call> calls, long now) {
    if (flights.isEmpty()) {
      timer.restart(now);
    }
    Flight flight = seal(next, flights.isEmpty() ? next : flights.element().first(), calls, now);
    next += calls.size();
    flights.add(flight);
    submit(flight.firstMessage());
  }

  private Flight seal(long first, long acknowledged, List<Call> calls, long now) {
    List<Operation> operations = new ArrayList<>(calls.size());
    for (Call call : calls) {
      call.markSent();
      operations.add(call.operation());
    }
    Envelope.Header header =
        new Envelope.Header(self, id, first, acknowledged, stragglers.wantsHint());
    return new Flight(
        cluster, Envelope.sign(header, operations, keyring), calls, now, timer.patience());
  }

  private void submit(ToReplica message) {
    ReplicaId primary = cluster.primary(view);
    if (message instanceof ToReplica.Submit && replicas.isConnected(primary)) {
      replicas.send(primary, message);
    } else {
      replicas.broadcast(message);
    }
  }

  private void land(Flight flight, List<Result> results, long now) {
    flight.reportRoundTrip(timer, now);
    stragglers.onLanded(flight, now);
    probing = false;
    freshUntil = now + IDLE_MILLIS;
    List<Call> calls = flight.calls();
    for (int i = 0; i < results.size(); i++) {
      calls.get(i).finish(Outcome.of(results.get(i)));
    }
    if (results.size() < calls.size()) {
      // A limit cut the envelope short, which put all that followed it out of turn. Those are
      // signed anew, or the primary would take them for the copies that it has already ordered.
      long first = flight.first() + results.size();
      List<Flight> later = List.copyOf(flights);
      flights.clear();
      flights.add(
          seal(first, first, List.copyOf(calls.subList(results.size(), calls.size())), now));
      later.forEach(old -> flights.add(seal(old.first(), first, old.calls(), now)));
      flights.forEach(again -> submit(again.firstMessage()));
    }
  }

  /** Starts a new session, because the replicas did not know this one at a slot. */
  private void replace(long slot) {
    for (Flight flight : flights) {
      flight
          .calls()
          .forEach(call -> call.abandon("the replicas evicted this client's session", List.of()));
    }
    flights.clear();
    id = new SessionId(slot + 1, nonces.getAsLong());
    next = 0;
    freshUntil = Long.MIN_VALUE;
    replicas.attach(id);
  }
}
