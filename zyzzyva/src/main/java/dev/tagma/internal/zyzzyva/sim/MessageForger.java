package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.sim.RecentlySeen;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.protocol.ForgingProtocol;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.zyzzyva.Message;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Progress;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.ViewChangeBody;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Forges the messages of a Byzantine Zyzzyva replica in the simulator. It orders different batches
 * for some replicas, and signs any VOTE, CONFIRM or CHECKPOINT that another replica has signed. It
 * withholds commit certificates and reports them views later, invents histories, and gives each
 * replica a different NEW-VIEW.
 */
final class MessageForger implements ForgingProtocol.ForgingStrategy<Message> {
  private final ProtocolKit.StolenCredentials credentials;
  private final ClusterConfig cluster;
  private final Scheduler scheduler;

  /**
   * The contents of recent VIEW-CHANGEs, including the true ones that this replica would have sent
   * if it were correct. Forged VIEW-CHANGEs start from these.
   */
  private final RecentlySeen<ViewChangeBody> viewChangeBodies = new RecentlySeen<>();

  /** The digests of the batches in recent ORDERs, from which forged histories are made. */
  private final RecentlySeen<Digest> batches = new RecentlySeen<>();

  private final RecentlySeen<ViewChange> viewChanges = new RecentlySeen<>();

  /**
   * The probability of altering an ORDER for one receiver. Each of the three probabilities here is
   * 0 in some runs, because one kind of misbehaviour can end this replica's influence, and so leave
   * no opportunity for the other kinds.
   */
  private final double equivocationRate;

  /** The probability of sending false content in a message. */
  private final double lieRate;
  /** The probability of dropping a message other than a progress report. */
  private final double withholdingRate;

  MessageForger(ProtocolKit.StolenCredentials credentials) {
    this.credentials = credentials;
    cluster = credentials.keyring().cluster();
    scheduler = credentials.scheduler();
    equivocationRate = scheduler.pick(List.of(0.0, 0.01, 0.1));
    lieRate = scheduler.pick(List.of(0.0, 0.1, 0.5));
    withholdingRate = scheduler.pick(List.of(0.0, 0.0, 0.3, 0.7));
  }

  @Override
  public List<Message> respondTo(Message received) {
    remember(received);
    if (!scheduler.chance(0.5)) {
      return List.of();
    }
    if (received instanceof Vote vote) {
      return List.of(Vote.sign(credentials.keyring(), credentials.id(), vote.position()));
    }
    if (received instanceof Confirm confirm) {
      return List.of(Confirm.sign(credentials.keyring(), credentials.id(), confirm.base()));
    }
    return received instanceof Checkpoint checkpoint
        ? List.of(Checkpoint.sign(credentials.keyring(), credentials.id(), checkpoint.statement()))
        : List.of();
  }

  @Override
  public List<Message> forge(Message original) {
    remember(original);
    if (original instanceof Misbehaviour
        || (scheduler.chance(withholdingRate) && !(original instanceof Progress))) {
      return List.of();
    }
    if (original instanceof Order order
        && order.signature().signer().equals(credentials.id())
        && scheduler.chance(equivocationRate)) {
      return List.of(Order.sign(
          credentials.keyring(), credentials.id(), order.view(), alter(order.batches())));
    }
    if (original instanceof ViewChange change
        && change.signature().signer().equals(credentials.id())) {
      return List.of(viewChange(change.body().view()));
    }
    if (original instanceof NewView newView) {
      return newView(newView.view());
    }
    return List.of(scheduler.chance(lieRate) ? distort(original) : original);
  }

  /**
   * Returns a message with a wrong position, a wrong state root, too few signatures or no batches,
   * depending on its type.
   */
  private Message distort(Message original) {
    if (original instanceof Vote vote) {
      return Vote.sign(credentials.keyring(), credentials.id(), scheduler.perturb(vote.position()));
    }
    if (original instanceof Confirm confirm) {
      return Confirm.sign(
          credentials.keyring(), credentials.id(), scheduler.perturb(confirm.base()));
    }
    if (original instanceof Progress && scheduler.chance(0.05)) {
      return accuseItself();
    }
    if (original instanceof Checkpoint checkpoint) {
      return Checkpoint.sign(
          credentials.keyring(),
          credentials.id(),
          ForgingProtocol.withFalseRoot(checkpoint.statement()));
    }
    if (original instanceof Certificate certificate) {
      return new Certificate(
          certificate.position(),
          false,
          certificate.signatures().stream().skip(1).toList());
    }
    if (original instanceof Confirmed confirmed) {
      return new Confirmed(
          confirmed.view(), confirmed.base().above(Long.MAX_VALUE), confirmed.confirms());
    }
    return original instanceof Progress progress
        ? new Progress(scheduler.perturb(progress.ordered()), scheduler.chance(0.5), 0, 0)
        : original;
  }

  /**
   * Returns a valid proof of this replica's own misbehaviour, in some view that it would lead. That
   * view may be far in the future.
   */
  private Message accuseItself() {
    long view =
        credentials.id().index() + (long) cluster.size() * scheduler.pick(List.of(0, 1, 2, 1_000));
    HistorySegment empty = Confirmed.ofFirstView(cluster).base();
    return new Misbehaviour(
        Order.sign(credentials.keyring(), credentials.id(), view, extend(empty)),
        Order.sign(
            credentials.keyring(),
            credentials.id(),
            view,
            new HistorySegment(
                cluster.startSlot(), cluster.startHistory(), List.of(Digest.of(Bytes.EMPTY)))));
  }

  /**
   * Forges a VIEW-CHANGE that reports a commit certificate of any age, or only that of view 0's
   * empty base. Its history is true, cut short or invented.
   */
  private ViewChange viewChange(long view) {
    Confirmed first = Confirmed.ofFirstView(cluster);
    List<ViewChangeBody> usable = viewChangeBodies.matching(each -> each.view() <= view);
    ViewChangeBody old = usable.isEmpty() || scheduler.chance(0.2)
        ? new ViewChangeBody(view, Optional.empty(), first.certificate(), first.base())
        : scheduler.chance(0.5) ? usable.get(usable.size() - 1) : scheduler.pick(usable);
    HistorySegment withCertificate = old.history().upTo(old.certificate().slot());
    HistorySegment history = scheduler.pick(List.of(
        old.history(),
        withCertificate,
        extend(withCertificate),
        scheduler.chance(lieRate) ? alter(old.history()) : old.history()));
    return new ViewChangeBody(view, old.checkpoint(), old.certificate(), history)
        .sign(credentials.keyring(), credentials.id());
  }

  /**
   * Forges a NEW-VIEW from a random choice of VIEW-CHANGEs, sometimes too few. Returns those
   * VIEW-CHANGEs, followed by the NEW-VIEW.
   */
  private List<Message> newView(long view) {
    List<ViewChange> others = viewChanges.matching(each -> each.body().view() == view);
    Map<ReplicaId, ViewChange> chosen = new LinkedHashMap<>();
    chosen.put(credentials.id(), viewChange(view));
    int size = cluster.quorum() - (scheduler.chance(lieRate / 2) ? 1 : 0);
    for (int draws = 4 * others.size(); draws > 0 && chosen.size() < size; draws--) {
      ViewChange next = scheduler.pick(others);
      chosen.putIfAbsent(next.signature().signer(), next);
    }
    List<Message> messages = new ArrayList<>(chosen.values());
    messages.add(
        new NewView(view, chosen.values().stream().map(ViewChange::digest).toList()));
    return messages;
  }

  /** Replaces a history's last batch by an arbitrary one. */
  private HistorySegment alter(HistorySegment real) {
    return extend(real.upTo(real.end() - 1));
  }

  /** Appends a batch from a recent ORDER to a history, or sometimes a batch that nobody has. */
  private HistorySegment extend(HistorySegment real) {
    Digest added = batches.pickOr(cluster.digest(), 0.1, scheduler);
    return new HistorySegment(
        real.start(),
        real.hashAt(real.start()),
        Stream.concat(real.batches().stream(), Stream.of(added)).toList());
  }

  private void remember(Message message) {
    if (message instanceof Order order) {
      order.batches().batches().forEach(batches::add);
    } else if (message instanceof ViewChange change) {
      viewChanges.add(change);
      viewChangeBodies.add(change.body());
    }
  }
}
