package dev.tagma.internal.pbft;

import dev.tagma.internal.pbft.Message.PrePrepare;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import java.util.stream.Stream;

/** A Byzantine replica. It can say and sign anything, but only as itself. */
public final class Faulty extends Intruder {
  /** The last slot that view 0 had when it was taken over. */
  final long start;

  private long tip;

  public Faulty(Script script, int index) {
    super(script, index);
    start = script.wires.sent("0>*", PrePrepare.class).stream()
        .mapToLong(vote -> vote.batches().end())
        .max()
        .orElse(0);
    tip = start;
  }

  /** Its COMMIT comes at once, so the slot commits wherever it prepares at two others. */
  @Override
  public void propose(Batch batch, int... replicas) {
    Run run = run(++tip, batch);
    offer(batch, replicas);
    send(new PrePrepare(0, run, run), replicas);
  }

  static Run run(long slot, Batch... batches) {
    return new Run(slot - 1, Stream.of(batches).map(Batch::digest).toList());
  }
}
