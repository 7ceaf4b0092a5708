package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.ViewChangeBody;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A Byzantine Zyzzyva replica that a test script controls. It can send and sign any message, but
 * only under its own identity.
 */
public final class ByzantineZyzzyva extends ScriptedIntruder {
  /** The history of view 0 when the script took this replica over. */
  final HistorySegment initialHistory;

  /** The history that this replica has ordered most recently, which the next batch extends. */
  private HistorySegment latestHistory;

  public ByzantineZyzzyva(ScriptedCluster script, int index) {
    super(script, index);
    initialHistory = new HistorySegment(
        0,
        script.cluster().digest(),
        script.network.sent("0>1", PeerMessage.Offer.class).stream()
            .map(offer -> offer.batch().digest())
            .toList());
    latestHistory = initialHistory;
  }

  @Override
  public void propose(Batch batch, int... replicas) {
    latestHistory = extend(latestHistory, List.of(batch));
    offer(batch, replicas);
    send(Order.sign(keyring, id, 0, latestHistory.above(latestHistory.end() - 1)), replicas);
  }

  /**
   * Orders batches in view 0 directly after {@code initialHistory}, whatever this replica has
   * ordered in those slots before. Returns the resulting history.
   */
  HistorySegment order(List<Batch> batches, int... replicas) {
    latestHistory = initialHistory;
    batches.forEach(batch -> propose(batch, replicas));
    script.runBriefly();
    return latestHistory;
  }

  /**
   * Sends this replica's VOTE for a position. A correct receiver whose history has reached that
   * slot then votes too.
   */
  void vote(Position position, int... replicas) {
    send(Vote.sign(keyring, id, position), replicas);
    script.runBriefly();
  }

  /**
   * Returns a certificate made of this replica's VOTE for a position, and all the VOTEs for it that
   * correct replicas have sent. It may have too few signatures to be valid.
   */
  Certificate certificate(Position position) {
    return new Certificate(
        position,
        false,
        Stream.concat(
                Stream.of(Vote.sign(keyring, id, position)),
                script.network.sent("*>*", Vote.class).stream())
            .filter(vote -> vote.position().equals(position))
            .map(Vote::signature)
            .distinct()
            .toList());
  }

  ViewChange viewChange(long view, Certificate certificate, HistorySegment history) {
    return new ViewChangeBody(view, Optional.empty(), certificate, history).sign(keyring, id);
  }

  /**
   * Returns a VIEW-CHANGE that reports a history, and only the certificate of view 0's empty base.
   */
  ViewChange viewChange(long view, HistorySegment history) {
    return viewChange(view, Confirmed.ofFirstView(script.cluster()).certificate(), history);
  }

  /**
   * Starts the view that {@code own} is for. That view's correct primary gets {@code own}, and the
   * VIEW-CHANGEs of all correct replicas except {@code leftOut}. Confirms the resulting base, and
   * returns it.
   */
  Position changeViewWithout(ViewChange own, int leftOut) {
    long view = own.body().view();
    int primary = script.cluster().primary(view).index();
    script.network.drop(leftOut + ">" + primary, ViewChange.class);
    script.forceViewChange(view - 1, primary);
    send(own, primary);
    script.runBriefly();
    return echoConfirm(primary);
  }

  /** Sends the given VIEW-CHANGEs, followed by a NEW-VIEW that names them. */
  void sendNewView(List<ViewChange> viewChanges, int... replicas) {
    viewChanges.forEach(each -> send(each, replicas));
    send(
        new NewView(
            viewChanges.get(0).body().view(),
            viewChanges.stream().map(ViewChange::digest).toList()),
        replicas);
    script.runBriefly();
  }

  /**
   * Sends all correct replicas a CONFIRM for the base that the replica {@code partner} last
   * confirmed, and returns that base.
   */
  Position echoConfirm(int partner) {
    Position base = script.network.last(partner + ">*", Confirm.class).base();
    send(
        Confirm.sign(keyring, id, base),
        script.sim.correct().stream().mapToInt(replica -> replica.id().index()).toArray());
    script.runBriefly();
    return base;
  }

  Checkpoint signCheckpoint(CheckpointStatement statement) {
    return Checkpoint.sign(keyring, id, statement);
  }

  static HistorySegment extend(HistorySegment history, List<Batch> batches) {
    return new HistorySegment(
        0,
        history.hashAt(0),
        Stream.concat(history.batches().stream(), batches.stream().map(Batch::digest))
            .toList());
  }
}
