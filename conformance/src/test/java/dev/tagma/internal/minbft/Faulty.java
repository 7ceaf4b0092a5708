package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Header.NewView;
import dev.tagma.internal.minbft.Header.Prepare;
import dev.tagma.internal.minbft.Header.ViewChange;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Claim;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.usig.Usig;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** A Byzantine replica. It can do anything but make its USIG certify two messages as one number. */
public final class Faulty extends Intruder {
  /** The history that its PREPAREs extend. */
  Position tip;

  private final Usig usig;
  private final List<Certified> stream;

  public Faulty(Script script, int index) {
    super(script, index);
    usig = script
        .sim
        .keys()
        .usig(script.cluster(), id, script.sim.replica(id.index()).counterValuesSpent());
    stream = new ArrayList<>(streamOf(script, index, 0));
    tip = script.wires.sent("*>*", Prepare.class).stream()
        .map(Prepare::position)
        .reduce((first, second) -> second)
        .orElse(Trail.startOf(script.cluster()).tip(0));
  }

  Certified certify(Header... headers) {
    Bundle bundle = new Bundle(id, usig.counter() + 1, List.of(headers));
    stream.add(
        new Certified(bundle, usig.createUi(bundle.counter(), bundle.digest(script.cluster()))));
    return stream.get(stream.size() - 1);
  }

  /** Certifies the PREPARE of a batch for the slot after its tip. */
  Certified prepare(Batch batch) {
    tip = new Position(tip.view(), tip.slot() + 1, Position.extend(tip.history(), batch.digest()));
    return certify(new Prepare(tip, batch.digest()));
  }

  @Override
  public void propose(Batch batch, int... replicas) {
    Certified prepare = prepare(batch);
    offer(batch, replicas);
    send(prepare, replicas);
  }

  /** Certifies a COMMIT for what replica 0 last prepared. */
  Certified commit() {
    return certify(new Commit(script.wires.last("0>*", Prepare.class).position()));
  }

  /**
   * Certifies a VIEW-CHANGE, and returns true evidence for it that cites no checkpoint. Its votes
   * must be of view 0.
   */
  Evidence viewChange(long view) {
    return viewChange(view, Optional.empty());
  }

  /** Does the same, with the streams cut at a proof's marks. */
  Evidence viewChange(long view, Optional<Proof> proof) {
    certify(new ViewChange(view));
    Function<Integer, Long> mark =
        owner -> proof.map(known -> known.mark(new ReplicaId(owner), 1)).orElse(0L);
    List<Certified> own =
        List.copyOf(stream.subList(mark.apply(id.index()).intValue(), stream.size()));
    List<Certified> primary = (id.index() == 0 ? own : streamOf(script, 0, mark.apply(0)))
        .stream().takeWhile(each -> each.bundle().view() == 0).toList();
    return new Evidence(
        id,
        view,
        proof,
        new Evidence.Excerpt(proof, own),
        Optional.of(Confirmed.ofFirstView(script.cluster())),
        new Evidence.Excerpt(proof, primary));
  }

  /** Certifies a VIEW-CHANGE, and returns true evidence for it, if its stream holds no vote. */
  Evidence viewChangeWithoutVotes(long view) {
    certify(new ViewChange(view));
    return new Evidence(
        id,
        view,
        Optional.empty(),
        new Evidence.Excerpt(Optional.empty(), List.copyOf(stream)),
        Optional.empty(),
        Evidence.Excerpt.NONE);
  }

  /** Sends its whole stream with a NEW-VIEW added, and the evidence that that names. */
  void newView(List<Evidence> evidence, int... replicas) {
    certify(new NewView(
        evidence.get(0).view(), evidence.stream().map(Evidence::digest).toList()));
    sendStream(replicas);
    evidence.forEach(each -> send(each, replicas));
    script.settle();
  }

  /** Leads a view with one correct replica, from that one's evidence and its own. */
  void lead(Evidence own, int partner) {
    script.depose(own.view() - 1, partner);
    newView(List.of(own, script.wires.last(partner + ">" + id.index(), Evidence.class)), partner);
    tip = echoConfirm(partner);
  }

  /** Confirms what a replica has confirmed, and returns that base. */
  Position echoConfirm(int partner) {
    Position base = script.wires.last(partner + ">*", Confirm.class).base();
    send(Confirm.sign(keyring, id, base), partner);
    script.settle();
    return base;
  }

  /**
   * Signs a replica's last CHECKPOINT too, with the highest marks, and returns the proof that the
   * two make.
   */
  Proof echoCheckpoint(int partner) {
    Checkpoint theirs = script.wires.last(partner + ">*", Checkpoint.class);
    Checkpoint own = new Claim(
            id, theirs.claim().view(), theirs.claim().snapshot(), List.of(999L, 999L, 999L))
        .sign(keyring);
    send(own, partner);
    script.settle();
    return new Proof(List.of(theirs, own));
  }

  Checkpoint checkpoint(Snapshot snapshot, Long... marks) {
    return new Claim(id, 0, snapshot, List.of(marks)).sign(keyring);
  }

  /** Returns a replica's bundles above a counter value, as far as it has sent them. */
  static List<Certified> streamOf(Script script, int owner, long after) {
    return script.wires.sent(owner + ">*", Certified.class).stream()
        .filter(each -> each.bundle().sender().index() == owner && each.bundle().counter() > after)
        .toList();
  }

  void sendStream(int... replicas) {
    stream.forEach(bundle -> send(bundle, replicas));
  }
}
