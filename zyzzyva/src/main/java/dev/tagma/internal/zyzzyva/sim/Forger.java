package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.sim.ForgingTwin;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Recollection;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.zyzzyva.Message;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Progress;
import dev.tagma.internal.zyzzyva.Message.Shown;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A faulty Zyzzyva replica's lies. It orders other batches for some replicas, signs whatever anyone
 * wants signed, keeps certificates to itself and shows them views later, invents logs, and gives
 * each replica a NEW-VIEW of its own.
 */
final class Forger implements ForgingTwin.Lies<Message> {
  private final ProtocolKit.Loot loot;
  private final Cluster cluster;
  private final Scheduler scheduler;

  /** What it has seen any replica show, or could have shown itself. */
  private final Recollection<Shown> shown = new Recollection<>();

  private final Recollection<Digest> batches = new Recollection<>();
  private final Recollection<ViewChange> viewChanges = new Recollection<>();

  /**
   * Each of these is 0 in some runs: a lie can end the replica's say, and leave no room for others.
   */
  private final double equivocating;

  private final double lying;
  private final double withholding;

  Forger(ProtocolKit.Loot loot) {
    this.loot = loot;
    cluster = loot.keyring().cluster();
    scheduler = loot.scheduler();
    equivocating = scheduler.pick(List.of(0.0, 0.01, 0.1));
    lying = scheduler.pick(List.of(0.0, 0.1, 0.5));
    withholding = scheduler.pick(List.of(0.0, 0.0, 0.3, 0.7));
  }

  @Override
  public List<Message> answer(Message heard) {
    remember(heard);
    if (!scheduler.chance(0.5)) {
      return List.of();
    }
    if (heard instanceof Vote vote) {
      return List.of(Vote.sign(loot.keyring(), loot.id(), vote.position()));
    }
    if (heard instanceof Confirm confirm) {
      return List.of(Confirm.sign(loot.keyring(), loot.id(), confirm.base()));
    }
    return heard instanceof Checkpoint checkpoint
        ? List.of(Checkpoint.sign(loot.keyring(), loot.id(), checkpoint.claim()))
        : List.of();
  }

  @Override
  public List<Message> forge(Message honest) {
    remember(honest);
    if (honest instanceof Misbehaviour
        || (scheduler.chance(withholding) && !(honest instanceof Progress))) {
      return List.of();
    }
    if (honest instanceof Order order
        && order.signature().signer().equals(loot.id())
        && scheduler.chance(equivocating)) {
      return List.of(Order.sign(loot.keyring(), loot.id(), order.view(), alter(order.batches())));
    }
    if (honest instanceof ViewChange change && change.signature().signer().equals(loot.id())) {
      return List.of(viewChange(change.shown().view()));
    }
    if (honest instanceof NewView newView) {
      return newView(newView.view());
    }
    return List.of(scheduler.chance(lying) ? distort(honest) : honest);
  }

  private Message distort(Message honest) {
    if (honest instanceof Vote vote) {
      return Vote.sign(loot.keyring(), loot.id(), scheduler.shift(vote.position()));
    }
    if (honest instanceof Confirm confirm) {
      return Confirm.sign(loot.keyring(), loot.id(), scheduler.shift(confirm.base()));
    }
    if (honest instanceof Progress && scheduler.chance(0.05)) {
      return accuseItself();
    }
    if (honest instanceof Checkpoint checkpoint) {
      return Checkpoint.sign(
          loot.keyring(), loot.id(), ForgingTwin.withFalseRoot(checkpoint.claim()));
    }
    if (honest instanceof Certificate certificate) {
      return new Certificate(
          certificate.position(),
          false,
          certificate.signatures().stream().skip(1).toList());
    }
    if (honest instanceof Confirmed confirmed) {
      return new Confirmed(
          confirmed.view(), confirmed.base().above(Long.MAX_VALUE), confirmed.confirms());
    }
    return honest instanceof Progress progress
        ? new Progress(scheduler.shift(progress.ordered()), scheduler.chance(0.5), 0, 0)
        : honest;
  }

  /** Returns a true proof of misbehaviour, in some view that it would lead. */
  private Message accuseItself() {
    long view = loot.id().index() + (long) cluster.size() * scheduler.pick(List.of(0, 1, 2, 1_000));
    Trail empty = Confirmed.ofFirstView(cluster).base();
    return new Misbehaviour(
        Order.sign(loot.keyring(), loot.id(), view, extend(empty)),
        Order.sign(
            loot.keyring(),
            loot.id(),
            view,
            new Trail(
                cluster.startSlot(), cluster.startHistory(), List.of(Digest.of(Bytes.EMPTY)))));
  }

  /** Shows a certificate of any age, or none, with a log that is true, cut short or made up. */
  private ViewChange viewChange(long view) {
    Confirmed first = Confirmed.ofFirstView(cluster);
    List<Shown> usable = shown.matching(each -> each.view() <= view);
    Shown old = usable.isEmpty() || scheduler.chance(0.2)
        ? new Shown(view, Optional.empty(), first.certificate(), first.base())
        : scheduler.chance(0.5) ? usable.get(usable.size() - 1) : scheduler.pick(usable);
    Trail certified = old.log().upTo(old.certificate().slot());
    Trail log = scheduler.pick(List.of(
        old.log(),
        certified,
        extend(certified),
        scheduler.chance(lying) ? alter(old.log()) : old.log()));
    return new Shown(view, old.checkpoint(), old.certificate(), log)
        .sign(loot.keyring(), loot.id());
  }

  private List<Message> newView(long view) {
    List<ViewChange> others = viewChanges.matching(each -> each.shown().view() == view);
    Map<ReplicaId, ViewChange> chosen = new LinkedHashMap<>();
    chosen.put(loot.id(), viewChange(view));
    int size = cluster.quorum() - (scheduler.chance(lying / 2) ? 1 : 0);
    for (int draws = 4 * others.size(); draws > 0 && chosen.size() < size; draws--) {
      ViewChange next = scheduler.pick(others);
      chosen.putIfAbsent(next.signature().signer(), next);
    }
    List<Message> messages = new ArrayList<>(chosen.values());
    messages.add(
        new NewView(view, chosen.values().stream().map(ViewChange::digest).toList()));
    return messages;
  }

  /** Replaces the last batch by one from elsewhere. */
  private Trail alter(Trail real) {
    return extend(real.upTo(real.end() - 1));
  }

  private Trail extend(Trail real) {
    Digest added = batches.pickOr(cluster.digest(), 0.1, scheduler);
    return new Trail(
        real.start(),
        real.hashAt(real.start()),
        Stream.concat(real.batches().stream(), Stream.of(added)).toList());
  }

  private void remember(Message message) {
    if (message instanceof Order order) {
      order.batches().batches().forEach(batches::add);
    } else if (message instanceof ViewChange change) {
      viewChanges.add(change);
      shown.add(change.shown());
    }
  }
}
