package dev.tagma.internal.pbft;

import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.PrePrepare;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.pbft.Past.Stamp;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A Byzantine replica. It can say and sign anything, but only as itself. */
public final class Faulty extends Intruder {
  /** The messages of the three phases. */
  static final Class<?>[] PHASES = {Vote.class, Commit.class, Decided.class};

  /** The first slot that view 0 had free when it was taken over. */
  final long first;

  private long next;

  public Faulty(Script script, int index) {
    super(script, index);
    first = 1
        + script.wires.sent("0>*", PrePrepare.class).stream()
            .mapToLong(vote -> vote.batches().end())
            .max()
            .orElse(0);
    next = first;
  }

  /** Its COMMIT comes at once, so the slot commits wherever it prepares at two others. */
  @Override
  public void propose(Batch batch, int... replicas) {
    Run run = run(next++, List.of(batch));
    offer(batch, replicas);
    send(new PrePrepare(0, run, run), replicas);
  }

  /** Votes for batches from the first slot on, whatever it has said of those slots before. */
  Run vote(long view, List<Batch> batches, int... replicas) {
    Run run = run(first, batches);
    batches.forEach(batch -> offer(batch, replicas));
    send(new PrePrepare(view, run, Run.NONE), replicas);
    script.settle();
    return run;
  }

  /** Has replica 3 vote for batches in view 0, and replica 2 alone prepare them. */
  Run prepareOnlyAtTwo(List<Batch> batches) {
    script.wires.drop("*>1", PHASES).drop("2>3", PHASES);
    return vote(0, batches, 2, 3);
  }

  /** Has replicas 1 and 2 prepare a batch in view 0, and replica 1 alone commit it. */
  Run commitOnlyAtOne(Batch batch) {
    script.wires.drop("*>3", PHASES);
    Run run = vote(0, List.of(batch), 1, 2);
    send(new Commit(0, run), 1);
    script.settle();
    return run;
  }

  /** Votes for all that a replica has voted for in a view, and commits it. */
  void second(int partner, long view, int... replicas) {
    script.wires.sent(partner + ">*", Vote.class).stream()
        .filter(vote -> vote.view() == view)
        .forEach(vote -> send(new PrePrepare(view, vote.batches(), vote.batches()), replicas));
    script.settle();
  }

  ViewChange showNothing(long view) {
    return showPrepared(view, 0, Run.NONE);
  }

  /** Claims to have voted for a run in an earlier view, and that it prepared there. */
  ViewChange showPrepared(long view, long earlier, Run run) {
    List<Past> slots = new ArrayList<>();
    run.forEach((batch, slot) -> {
      Stamp stamp = new Stamp(earlier, batch);
      slots.add(new Past(slot, Optional.of(stamp), stamp, 0));
    });
    return new Shown(view, Optional.empty(), slots).sign(keyring, id);
  }

  /** Has a correct primary get its VIEW-CHANGE, and those of all the correct replicas but one. */
  void build(ViewChange own, int leftOut) {
    long view = own.shown().view();
    int primary = script.cluster().primary(view).index();
    script.wires.drop(leftOut + ">" + primary, ViewChange.class);
    script.depose(view - 1, primary);
    send(own, primary);
    script.settle();
  }

  /** Brings about a view that it leads, and returns its own VIEW-CHANGE with those of others. */
  List<ViewChange> gather(ViewChange own, int... replicas) {
    script.depose(own.shown().view() - 1, replicas);
    return Stream.concat(
            Stream.of(own),
            IntStream.of(replicas)
                .mapToObj(index -> script.wires.last(index + ">" + id.index(), ViewChange.class)))
        .toList();
  }

  void newView(Run base, List<ViewChange> named, int... replicas) {
    send(NewView.sign(keyring, id, named.get(0).shown().view(), base, named), replicas);
    script.settle();
  }

  static Run run(long slot, List<Batch> batches) {
    return new Run(slot - 1, batches.stream().map(Batch::digest).toList());
  }
}
