package dev.tagma.internal.replica.reply;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.feed.CommitWatermarks;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Sends each session's replies on that session's connection, at the highest commit level that the
 * replica can give. A connection has one session at a time.
 *
 * <p>A reply whose slot is still speculative stays pending, with large results reduced to their
 * hash. It is sent again when the slot gets a commit certificate or becomes final. PBFT commits
 * every slot without being asked, so there the second reply goes only to a client that has asked
 * again, or that could not be sent the first.
 *
 * <p>The first reply to an envelope is <i>collected</i> if the envelope allows that and its batch
 * has a vouch certificate, which shows that the primary is busy. All replicas thus decide alike. A
 * collected reply goes by way of the primary, and is never pending.
 *
 * <p>See "Digest Replies" and "Tentative Execution" in section 6.1 of the PBFT paper (Castro and
 * Liskov, 2002), and steps 3 and 4b.1 in section 4.3.2 of the Zyzzyva chapter (Kotla, 2008).
 */
public final class ReplyRouter implements SlotExecutor.ReplySink {
  private record Session(Principal client, SessionId id) {}

  /**
   * A reply that is kept because its slot neither has a commit certificate nor is final.
   *
   * @param firstOperation the number of the envelope's first operation
   * @param brief the results, or their hash if they are large
   * @param resendOnCommit whether to send the reply again when its slot gets a commit certificate
   *     or becomes final
   */
  private record PendingReply(
      long firstOperation,
      long slot,
      Digest history,
      EncodedResults brief,
      boolean resendOnCommit) {}

  /** A session, its connection, and its pending replies. */
  private static final class Route {
    final Session session;
    final Link link;
    final Deque<PendingReply> pendingReplies = new ArrayDeque<>();
    /** Whether the client wants large results in full from this replica, and not as a hash. */
    boolean whole;

    /** The highest first operation of an envelope whose reply has been asked for again. */
    long askedAgainUpTo = -1;

    Route(Session session, Link link) {
      this.session = session;
      this.link = link;
    }
  }

  private final ClusterConfig cluster;
  private final long epoch;
  private final boolean speculates;
  private final Map<Session, Route> bySession = new HashMap<>();
  private final Map<Link, Route> byLink = new HashMap<>();
  private final Set<Route> routesWithPendingReplies = new LinkedHashSet<>();
  private CommitWatermarks watermarks = CommitWatermarks.NONE;
  private long view;

  /** The slot that is being executed if its replies may be collected, and otherwise 0. */
  private long collectedSlot;

  private final Consumer<List<CollectableReply>> collector;
  private List<CollectableReply> collectable = new ArrayList<>();

  /**
   * Creates a router without sessions.
   *
   * @param collector takes the collected replies of one time slice, which all have the same
   *     position and commit level
   */
  ReplyRouter(ClusterConfig cluster, Consumer<List<CollectableReply>> collector) {
    this.cluster = cluster;
    this.collector = collector;
    epoch = cluster.epoch();
    speculates = cluster.capabilities().commitsOnDemand();
  }

  /**
   * Sends a session's replies on a connection from now on, in place of any session that the
   * connection had.
   */
  public void attach(Link link, ToReplica.Attach attach) {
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
      routesWithPendingReplies.remove(route);
    }
  }

  CommitWatermarks watermarks() {
    return watermarks;
  }

  /**
   * Returns the last view in which this replica was active, which is the view that its replies
   * name.
   */
  long view() {
    return view;
  }

  /**
   * Sets the view that replies name, and resets the speculative and local-commit watermarks, which
   * held only in the view that has ended.
   */
  void enterView(long activeView) {
    view = activeView;
    watermarks = watermarks.finalPart();
  }

  /** Adopts new commit watermarks, and sends the pending replies that they affect. */
  void onWatermarks(CommitWatermarks next) {
    // The speculative watermark is 0 after a view change or a rollback. When it rises again, all
    // pending replies are sent, since each was either withheld meanwhile or named the old view.
    boolean resumed = watermarks.speculative() == 0 && next.speculative() > 0;
    boolean mustResend = resumed || next.localCommitOrFinal() > watermarks.localCommitOrFinal();
    watermarks = next;
    if (mustResend) {
      routesWithPendingReplies.removeIf(route -> resendPending(route, resumed));
    }
  }

  /** Drops the pending replies of the slots above {@code slot}. */
  void rollBackTo(long slot) {
    routesWithPendingReplies.forEach(
        route -> route.pendingReplies.removeIf(reply -> reply.slot() > slot));
  }

  /**
   * Returns whether a connection wants large results in full, and not as a hash. A connection
   * without a session gets them in full.
   */
  boolean wantsWhole(Link link) {
    Route route = byLink.get(link);
    return route == null || route.whole;
  }

  /** Prepares for the replies of a time slice of a slot. */
  void beginSlice(long slot, Batch batch) {
    // Under execution version 1 the primary may be a witness, which has no results to send.
    boolean collects = !batch.certificates().isEmpty() && !cluster.isWitness(cluster.primary(view));
    collectedSlot = collects ? slot : 0;
  }

  /** Passes on the replies of the time slice that are to be collected. */
  void endSlice() {
    if (!collectable.isEmpty()) {
      collector.accept(collectable);
      collectable = new ArrayList<>();
    }
  }

  /**
   * Records that an envelope's reply has been asked for again. If the envelope has yet to run, its
   * reply then goes straight to the client too, which no longer relies on the primary.
   */
  void onAskedAgain(Envelope.Header header) {
    Route route = bySession.get(new Session(header.client(), header.session()));
    if (route != null) {
      route.askedAgainUpTo = Math.max(route.askedAgainUpTo, header.first());
    }
  }

  @Override
  public void send(Envelope.Header header, SlotExecutor.EnvelopeOutcome outcome) {
    if (header.mayCollect() && outcome.slot() == collectedSlot && collect(header, outcome)) {
      return;
    }
    send(
        header,
        outcome,
        wantsWhole(header),
        speculates || outcome.slot() > watermarks.lastExecutable());
  }

  /**
   * Sends a reply to a client that has asked for it again. Such a client may need a higher commit
   * level, so a speculative reply is sent once more when its slot gets a commit certificate or
   * becomes final.
   */
  void sendAgain(Envelope.Header header, SlotExecutor.EnvelopeOutcome outcome, boolean whole) {
    send(header, outcome, whole, true);
  }

  /** Returns whether an envelope's session has a connection that wants large results in full. */
  boolean wantsWhole(Envelope.Header header) {
    Route route = bySession.get(new Session(header.client(), header.session()));
    return route != null && route.whole;
  }

  /**
   * Has a reply collected if it may be sent now, and returns whether that is enough. It is not if
   * the client has asked again, or wants large results whole from this replica.
   */
  private boolean collect(Envelope.Header header, SlotExecutor.EnvelopeOutcome outcome) {
    Route route = bySession.get(new Session(header.client(), header.session()));
    CommitLevel commitLevel = watermarks.commitLevelOf(outcome.slot()).orElse(null);
    if (route == null || commitLevel == null) {
      return false;
    }
    EncodedResults brief = outcome.results().digestIfLarge();
    Position position = new Position(view, outcome.slot(), outcome.history());
    collectable.add(new CollectableReply(
        route.link,
        new ToClient.Reply(epoch, position, commitLevel, header.session(), header.first(), brief)));
    return header.first() > route.askedAgainUpTo
        && !(route.whole && brief.isWhole() != outcome.results().isWhole());
  }

  private void send(
      Envelope.Header header,
      SlotExecutor.EnvelopeOutcome outcome,
      boolean whole,
      boolean resendOnCommit) {
    Route route = bySession.get(new Session(header.client(), header.session()));
    if (route == null) {
      return;
    }
    EncodedResults results = whole ? outcome.results() : outcome.results().digestIfLarge();
    send(route, header.first(), outcome.slot(), outcome.history(), results);
    route.pendingReplies.removeIf(old ->
        old.firstOperation() < header.acknowledged() || old.firstOperation() == header.first());
    if (outcome.slot() > watermarks.localCommitOrFinal()) {
      if (route.pendingReplies.size() == Limits.ENVELOPES_IN_FLIGHT) {
        route.pendingReplies.remove();
      }
      route.pendingReplies.add(new PendingReply(
          header.first(),
          outcome.slot(),
          outcome.history(),
          results.digestIfLarge(),
          resendOnCommit));
      routesWithPendingReplies.add(route);
    }
  }

  /**
   * Sends the pending replies that are due, and drops those whose slots are no longer speculative.
   * Returns whether the route has none left.
   *
   * @param resumed whether all pending replies are due, because the speculative watermark has just
   *     risen from 0
   */
  private boolean resendPending(Route route, boolean resumed) {
    for (PendingReply reply : route.pendingReplies) {
      if (resumed || (reply.resendOnCommit() && reply.slot() <= watermarks.localCommitOrFinal())) {
        send(route, reply.firstOperation(), reply.slot(), reply.history(), reply.brief());
      }
    }
    route.pendingReplies.removeIf(reply -> reply.slot() <= watermarks.localCommitOrFinal());
    return route.pendingReplies.isEmpty();
  }

  /**
   * Sends a reply at its slot's commit level. Nothing is sent if the slot is above all watermarks.
   */
  private void send(
      Route route, long firstOperation, long slot, Digest history, EncodedResults results) {
    watermarks
        .commitLevelOf(slot)
        .ifPresent(commitLevel -> route.link.send(new ToClient.Reply(
                epoch,
                new Position(view, slot, history),
                commitLevel,
                route.session.id(),
                firstOperation,
                results)
            .encode()));
  }
}
