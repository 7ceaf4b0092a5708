package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.CheckpointStatement;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.NewView;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import dev.tagma.internal.usig.Usig;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * A Byzantine MinBFT or MinZyzzyva replica that a test script controls. It can do anything except
 * make its USIG certify two bundles with one counter value.
 */
public final class ByzantineMinBft extends ScriptedIntruder {
  /**
   * The position that this replica's next PREPARE extends. A test moves it back to prepare a slot
   * twice.
   */
  Position tip;

  private final Usig usig;
  private final List<CertifiedBundle> stream;

  public ByzantineMinBft(ScriptedCluster script, int index) {
    super(script, index);
    usig = script
        .sim
        .keys()
        .usig(script.cluster(), id, script.sim.replica(id.index()).counterValuesSpent());
    stream = new ArrayList<>(streamOf(script, index, 0));
    tip = script.network.sent("*>*", Prepare.class).stream()
        .map(Prepare::position)
        .reduce((first, second) -> second)
        .orElse(HistorySegment.startOf(script.cluster()).tip(0));
  }

  /** Certifies messages as the next bundle of this replica's stream, without sending it. */
  CertifiedBundle certify(StreamMessage... messages) {
    Bundle bundle = new Bundle(id, usig.counter() + 1, List.of(messages));
    stream.add(new CertifiedBundle(
        bundle, usig.createUi(bundle.counter(), bundle.digest(script.cluster()))));
    return stream.get(stream.size() - 1);
  }

  /**
   * Certifies a PREPARE of a batch for the slot after {@link #tip}, and advances the tip. Nothing
   * is sent.
   */
  CertifiedBundle prepare(Batch batch) {
    tip = new Position(tip.view(), tip.slot() + 1, Position.extend(tip.history(), batch.digest()));
    return certify(new Prepare(tip, batch.digest()));
  }

  @Override
  public void propose(Batch batch, int... replicas) {
    CertifiedBundle prepare = prepare(batch);
    offer(batch, replicas);
    send(prepare, replicas);
  }

  /** Certifies a COMMIT for the position of replica 0's last PREPARE, without sending it. */
  CertifiedBundle commit() {
    return certify(new Commit(script.network.last("0>*", Prepare.class).position()));
  }

  /**
   * Certifies a VIEW-CHANGE, and returns truthful evidence for it that cites no checkpoint. All of
   * this replica's votes must be of view 0.
   */
  ViewChangeEvidence viewChange(long view) {
    return viewChange(view, Optional.empty());
  }

  /**
   * Certifies a VIEW-CHANGE, and returns truthful evidence for it. If a checkpoint certificate is
   * given, the evidence cites it, and its streams start at that certificate's truncation points.
   * All of this replica's votes must be of view 0, and a certificate is read with f = 1.
   */
  ViewChangeEvidence viewChange(long view, Optional<CheckpointCertificate> certificate) {
    certify(new ViewChange(view));
    Function<Integer, Long> truncationPoint = owner ->
        certificate.map(known -> known.truncationPoint(new ReplicaId(owner), 1)).orElse(0L);
    List<CertifiedBundle> own =
        List.copyOf(stream.subList(truncationPoint.apply(id.index()).intValue(), stream.size()));
    List<CertifiedBundle> primary = (id.index() == 0
            ? own
            : streamOf(script, 0, truncationPoint.apply(0)))
        .stream().takeWhile(each -> each.bundle().view() == 0).toList();
    return new ViewChangeEvidence(
        id,
        view,
        certificate,
        new ViewChangeEvidence.StreamExcerpt(certificate, own),
        Optional.of(ConfirmCertificate.ofFirstView(script.cluster())),
        new ViewChangeEvidence.StreamExcerpt(certificate, primary));
  }

  /**
   * Certifies a VIEW-CHANGE, and returns truthful evidence for it. This replica's stream must hold
   * no vote.
   */
  ViewChangeEvidence viewChangeWithoutVotes(long view) {
    certify(new ViewChange(view));
    return new ViewChangeEvidence(
        id,
        view,
        Optional.empty(),
        new ViewChangeEvidence.StreamExcerpt(Optional.empty(), List.copyOf(stream)),
        Optional.empty(),
        ViewChangeEvidence.StreamExcerpt.NONE);
  }

  /**
   * Certifies a NEW-VIEW that names the given evidence, and sends the replicas this replica's whole
   * stream and that evidence.
   */
  void newView(List<ViewChangeEvidence> evidence, int... replicas) {
    certify(new NewView(
        evidence.get(0).view(),
        evidence.stream().map(ViewChangeEvidence::digest).toList()));
    sendStream(replicas);
    evidence.forEach(each -> send(each, replicas));
    script.runBriefly();
  }

  /**
   * Starts a view as its primary, together with one correct replica. The NEW-VIEW names the
   * partner's evidence and this replica's own, and both replicas confirm the base.
   */
  void startViewAsPrimary(ViewChangeEvidence ownEvidence, int partner) {
    script.forceViewChange(ownEvidence.view() - 1, partner);
    newView(
        List.of(
            ownEvidence, script.network.last(partner + ">" + id.index(), ViewChangeEvidence.class)),
        partner);
    tip = echoConfirm(partner);
  }

  /**
   * Sends the partner a CONFIRM for the base that the partner last confirmed, and returns that
   * base.
   */
  Position echoConfirm(int partner) {
    Position base = script.network.last(partner + ">*", Confirm.class).base();
    send(Confirm.sign(keyring, id, base), partner);
    script.runBriefly();
    return base;
  }

  /**
   * Sends the partner a CHECKPOINT that agrees with the partner's last one, but has far too high
   * truncation points. Returns the checkpoint certificate that the two CHECKPOINTs form. The
   * cluster must have three replicas.
   */
  CheckpointCertificate echoCheckpoint(int partner) {
    Checkpoint theirs = script.network.last(partner + ">*", Checkpoint.class);
    Checkpoint own = new CheckpointStatement(
            id,
            theirs.statement().view(),
            theirs.statement().checkpointId(),
            List.of(999L, 999L, 999L))
        .sign(keyring);
    send(own, partner);
    script.runBriefly();
    return new CheckpointCertificate(List.of(theirs, own));
  }

  /** Signs a CHECKPOINT of view 0, without sending it. */
  Checkpoint checkpoint(CheckpointId checkpointId, Long... truncationPoints) {
    return new CheckpointStatement(id, 0, checkpointId, List.of(truncationPoints)).sign(keyring);
  }

  /**
   * Returns the bundles of its own stream that a replica has sent so far, above a counter value.
   */
  static List<CertifiedBundle> streamOf(ScriptedCluster script, int owner, long after) {
    return script.network.sent(owner + ">*", CertifiedBundle.class).stream()
        .filter(each -> each.bundle().sender().index() == owner && each.bundle().counter() > after)
        .toList();
  }

  void sendStream(int... replicas) {
    stream.forEach(bundle -> send(bundle, replicas));
  }
}
