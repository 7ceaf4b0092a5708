package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Shown;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** A Byzantine replica. It can sign anything, but only as itself. */
public final class Faulty extends Intruder {
  /** The log that view 0 had when it was taken over. */
  final Trail start;

  private Trail tip;

  public Faulty(Script script, int index) {
    super(script, index);
    start = new Trail(
        0,
        script.cluster().digest(),
        script.wires.sent("0>1", PeerMessage.Offer.class).stream()
            .map(offer -> offer.batch().digest())
            .toList());
    tip = start;
  }

  @Override
  public void propose(Batch batch, int... replicas) {
    tip = extend(tip, List.of(batch));
    offer(batch, replicas);
    send(Order.sign(keyring, id, 0, tip.above(tip.end() - 1)), replicas);
  }

  /**
   * Orders batches in view 0 after the first log, whatever it has ordered since, and returns that
   * history.
   */
  Trail order(List<Batch> batches, int... replicas) {
    tip = start;
    batches.forEach(batch -> propose(batch, replicas));
    script.settle();
    return tip;
  }

  /** Votes, which has correct replicas with that slot vote too. */
  void vote(Position position, int... replicas) {
    send(Vote.sign(keyring, id, position), replicas);
    script.settle();
  }

  /** Returns all the votes for a position that correct replicas have sent, with its own. */
  Certificate certificate(Position position) {
    return new Certificate(
        position,
        false,
        Stream.concat(
                Stream.of(Vote.sign(keyring, id, position)),
                script.wires.sent("*>*", Vote.class).stream())
            .filter(vote -> vote.position().equals(position))
            .map(Vote::signature)
            .distinct()
            .toList());
  }

  ViewChange viewChange(long view, Certificate certificate, Trail log) {
    return new Shown(view, Optional.empty(), certificate, log).sign(keyring, id);
  }

  ViewChange viewChange(long view, Trail log) {
    return viewChange(view, Confirmed.ofFirstView(script.cluster()).certificate(), log);
  }

  /**
   * Has a view built from its own VIEW-CHANGE and those of all the correct replicas but one, and
   * returns the base.
   */
  Position build(ViewChange own, int leftOut) {
    long view = own.shown().view();
    int primary = script.cluster().primary(view).index();
    script.wires.drop(leftOut + ">" + primary, ViewChange.class);
    script.depose(view - 1, primary);
    send(own, primary);
    script.settle();
    return echoConfirm(primary);
  }

  /** Sends a NEW-VIEW, with the VIEW-CHANGEs that it names. */
  void newView(List<ViewChange> named, int... replicas) {
    named.forEach(each -> send(each, replicas));
    send(
        new NewView(
            named.get(0).shown().view(), named.stream().map(ViewChange::digest).toList()),
        replicas);
    script.settle();
  }

  /** Confirms to all what one replica has confirmed, and returns that base. */
  Position echoConfirm(int partner) {
    Position base = script.wires.last(partner + ">*", Confirm.class).base();
    send(
        Confirm.sign(keyring, id, base),
        script.sim.correct().stream().mapToInt(replica -> replica.id().index()).toArray());
    script.settle();
    return base;
  }

  Checkpoint sign(Claim claim) {
    return Checkpoint.sign(keyring, id, claim);
  }

  static Trail extend(Trail log, List<Batch> batches) {
    return new Trail(
        0,
        log.hashAt(0),
        Stream.concat(log.batches().stream(), batches.stream().map(Batch::digest))
            .toList());
  }
}
