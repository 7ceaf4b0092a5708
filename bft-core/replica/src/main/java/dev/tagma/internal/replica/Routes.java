package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.Machine;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/**
 * Sends each session's replies on its connection, as firmly as the replica can. A reply that is not
 * settled yet is kept, in its brief form, and sent again when it is. Under PBFT, where every slot
 * settles at once, that is only for a client that has asked. A connection has one session at a
 * time.
 */
final class Routes implements Machine.Replies {
  private record Session(Principal client, SessionId id) {}

  private record Unsettled(long first, long slot, Digest history, Results brief, boolean awaited) {}

  private static final class Route {
    final Session session;
    final Link link;
    final Deque<Unsettled> unsettled = new ArrayDeque<>();
    boolean whole;

    Route(Session session, Link link) {
      this.session = session;
      this.link = link;
    }
  }

  private final long epoch;
  private final boolean speculates;
  private final Map<Session, Route> bySession = new HashMap<>();
  private final Map<Link, Route> byLink = new HashMap<>();
  private final Set<Route> waiting = new LinkedHashSet<>();
  private Assurance assurance = Assurance.NONE;
  private long view;

  Routes(Cluster cluster) {
    epoch = cluster.epoch();
    speculates = cluster.speculates();
  }

  void attach(Link link, ToReplica.Attach attach) {
    Session session = new Session(link.peer(), attach.session());
    Route route = byLink.get(link);
    if (route == null || !route.session.equals(session)) {
      detach(link);
      route = new Route(session, link);
      byLink.put(link, route);
    }
    route.whole = attach.whole();
    bySession.put(session, route);
  }

  void detach(Link link) {
    Route route = byLink.remove(link);
    if (route != null) {
      bySession.remove(route.session, route);
      waiting.remove(route);
    }
  }

  Assurance assurance() {
    return assurance;
  }

  /** Returns the last view in which this replica was active, which replies carry. */
  long view() {
    return view;
  }

  /** Withdraws the promises of the view that has ended. */
  void enter(long activeView) {
    view = activeView;
    assurance = assurance.finalPart();
  }

  void assure(Assurance next) {
    // The first promise after a pause is news for the replies that it held back, or that bear an
    // old view.
    boolean resumed = assurance.speculative() == 0 && next.speculative() > 0;
    boolean news = resumed || next.settled() > assurance.settled();
    assurance = next;
    if (news) {
      waiting.removeIf(route -> resend(route, resumed));
    }
  }

  void rollBackTo(long slot) {
    waiting.forEach(route -> route.unsettled.removeIf(reply -> reply.slot() > slot));
  }

  /** Returns whether a connection has asked for large results, and not for their hashes. */
  boolean wantsWhole(Link link) {
    Route route = byLink.get(link);
    return route == null || route.whole;
  }

  @Override
  public void send(Envelope.Header header, Machine.Outcome outcome) {
    send(header, outcome, wantsWhole(header), speculates || outcome.slot() > assurance.reach());
  }

  /** Answers a client that has asked again, and so may need the settled reply too. */
  void repeat(Envelope.Header header, Machine.Outcome outcome, boolean whole) {
    send(header, outcome, whole, true);
  }

  boolean wantsWhole(Envelope.Header header) {
    Route route = bySession.get(new Session(header.client(), header.session()));
    return route != null && route.whole;
  }

  private void send(
      Envelope.Header header, Machine.Outcome outcome, boolean whole, boolean awaited) {
    Route route = bySession.get(new Session(header.client(), header.session()));
    if (route == null) {
      return;
    }
    Results results = whole ? outcome.results() : outcome.results().brief();
    send(route, header.first(), outcome.slot(), outcome.history(), results);
    route.unsettled.removeIf(
        old -> old.first() < header.acknowledged() || old.first() == header.first());
    if (outcome.slot() > assurance.settled()) {
      if (route.unsettled.size() == Limits.ENVELOPES_IN_FLIGHT) {
        route.unsettled.remove();
      }
      route.unsettled.add(new Unsettled(
          header.first(), outcome.slot(), outcome.history(), results.brief(), awaited));
      waiting.add(route);
    }
  }

  /** Sends the kept replies that are news, and returns whether none needs keeping any more. */
  private boolean resend(Route route, boolean resumed) {
    for (Unsettled reply : route.unsettled) {
      if (resumed || (reply.awaited() && reply.slot() <= assurance.settled())) {
        send(route, reply.first(), reply.slot(), reply.history(), reply.brief());
      }
    }
    route.unsettled.removeIf(reply -> reply.slot() <= assurance.settled());
    return route.unsettled.isEmpty();
  }

  private void send(Route route, long first, long slot, Digest history, Results results) {
    assurance
        .of(slot)
        .ifPresent(firmness -> route.link.send(new ToClient.Reply(
                epoch,
                new Position(view, slot, history),
                firmness,
                route.session.id(),
                first,
                results)
            .encode()));
  }
}
