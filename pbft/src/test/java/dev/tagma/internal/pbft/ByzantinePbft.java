package dev.tagma.internal.pbft;

import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.PrePrepare;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.pbft.PqEntry.BatchInView;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A Byzantine PBFT replica that a test script controls. It can send and sign any message, but only
 * under its own identity.
 */
public final class ByzantinePbft extends ScriptedIntruder {
  /** The message types of the three phases, for dropping all normal-case traffic on a route. */
  static final Class<?>[] PHASES = {Vote.class, Commit.class, Decided.class};

  /** The first slot that view 0 had not used when the script took this replica over. */
  final long firstSlot;

  private long nextSlot;

  public ByzantinePbft(ScriptedCluster script, int index) {
    super(script, index);
    firstSlot = 1
        + script.network.sent("0>*", PrePrepare.class).stream()
            .mapToLong(vote -> vote.batches().end())
            .max()
            .orElse(0);
    nextSlot = firstSlot;
  }

  /**
   * Pre-prepares a batch in the next slot of view 0. This replica's COMMIT is piggybacked at once,
   * so the slot commits as soon as it prepares at two other replicas.
   */
  @Override
  public void propose(Batch batch, int... replicas) {
    BatchRange range = range(nextSlot++, List.of(batch));
    offer(batch, replicas);
    send(new PrePrepare(0, range, range), replicas);
  }

  /**
   * Sends batches with a PRE-PREPARE that puts them in the slots from {@code firstSlot} on,
   * whatever this replica has voted for in those slots before. Returns the range that it voted for.
   */
  BatchRange vote(long view, List<Batch> batches, int... replicas) {
    BatchRange range = range(firstSlot, batches);
    batches.forEach(batch -> offer(batch, replicas));
    send(new PrePrepare(view, range, BatchRange.NONE), replicas);
    script.runBriefly();
    return range;
  }

  /**
   * Has replicas 2 and 3 vote for batches in view 0, and drops messages so that the batches prepare
   * only at replica 2.
   */
  BatchRange prepareOnlyAtReplica2(List<Batch> batches) {
    script.network.drop("*>1", PHASES).drop("2>3", PHASES);
    return vote(0, batches, 2, 3);
  }

  /** Has a batch prepare at replicas 1 and 2 in view 0, and commit only at replica 1. */
  BatchRange commitOnlyAtReplica1(Batch batch) {
    script.network.drop("*>3", PHASES);
    BatchRange range = vote(0, List.of(batch), 1, 2);
    send(new Commit(0, range), 1);
    script.runBriefly();
    return range;
  }

  /**
   * Sends a vote and a COMMIT for every batch that the replica {@code partner} has voted for in a
   * view.
   */
  void echoVotes(int partner, long view, int... replicas) {
    script.network.sent(partner + ">*", Vote.class).stream()
        .filter(vote -> vote.view() == view)
        .forEach(vote -> send(new PrePrepare(view, vote.batches(), vote.batches()), replicas));
    script.runBriefly();
  }

  /** Returns a VIEW-CHANGE for a view, with no checkpoint and with P and Q empty. */
  ViewChange emptyViewChange(long view) {
    return viewChangeClaiming(view, 0, BatchRange.NONE);
  }

  /**
   * Returns a VIEW-CHANGE for {@code view} which claims that this replica voted for a range of
   * batches in {@code earlierView}, and that they prepared there.
   */
  ViewChange viewChangeClaiming(long view, long earlierView, BatchRange range) {
    List<PqEntry> slots = new ArrayList<>();
    range.forEach((batch, slot) -> {
      BatchInView claimed = new BatchInView(earlierView, batch);
      slots.add(new PqEntry(slot, Optional.of(claimed), claimed, 0));
    });
    return new ViewChangeBody(view, Optional.empty(), slots).sign(keyring, id);
  }

  /**
   * Starts the view that {@code own} is for. That view's correct primary gets {@code own}, and the
   * VIEW-CHANGEs of all correct replicas except {@code leftOut}.
   */
  void changeViewWithout(ViewChange own, int leftOut) {
    long view = own.body().view();
    int primary = script.cluster().primary(view).index();
    script.network.drop(leftOut + ">" + primary, ViewChange.class);
    script.forceViewChange(view - 1, primary);
    send(own, primary);
    script.runBriefly();
  }

  /**
   * Moves the given replicas to the view that {@code own} is for, which this replica must lead.
   * Returns {@code own}, followed by their VIEW-CHANGEs.
   */
  List<ViewChange> gatherViewChanges(ViewChange own, int... replicas) {
    script.forceViewChange(own.body().view() - 1, replicas);
    return Stream.concat(
            Stream.of(own),
            IntStream.of(replicas)
                .mapToObj(index -> script.network.last(index + ">" + id.index(), ViewChange.class)))
        .toList();
  }

  void sendNewView(BatchRange base, List<ViewChange> viewChanges, int... replicas) {
    send(NewView.sign(keyring, id, viewChanges.get(0).body().view(), base, viewChanges), replicas);
    script.runBriefly();
  }

  /** Returns the range that has the given batches in the slots from {@code slot} on. */
  static BatchRange range(long slot, List<Batch> batches) {
    return new BatchRange(slot - 1, batches.stream().map(Batch::digest).toList());
  }
}
