package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.pbft.Message;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.pbft.PbftFactory;
import dev.tagma.internal.pbft.Run;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.ForgingTwin;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Trace;
import java.util.Set;
import java.util.function.Function;

/** Lets the simulator corrupt, watch and draw PBFT. */
public final class PbftKit implements ProtocolKit {
  @Override
  public Set<ProtocolKind> kinds() {
    return new PbftFactory().kinds();
  }

  @Override
  public Function<Host, Protocol<?>> corrupt(Protocol.Factory real, Loot loot) {
    Forger forger = new Forger(loot);
    return host -> new ForgingTwin<>(host, real, forger);
  }

  @Override
  public Watcher watch(Cluster cluster) {
    return new PromiseWatcher(cluster);
  }

  @Override
  public Encodable read(Decoder in) {
    return Message.read(in);
  }

  @Override
  public Trace.Label describe(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Vote vote) {
      String commits =
          vote.commits().isEmpty() ? "" : " + COMMIT" + brief(vote.view(), vote.commits());
      return label(Trace.Topic.ORDERING, message, brief(vote.view(), vote.batches()) + commits);
    }
    if (message instanceof Commit commit) {
      return label(Trace.Topic.ORDERING, message, brief(commit.view(), commit.batches()));
    }
    if (message instanceof Decided decided) {
      return label(Trace.Topic.CATCH_UP, message, brief(decided.view(), decided.batches()));
    }
    if (message instanceof Checkpoint checkpoint) {
      return label(Trace.Topic.CHECKPOINTS, message, brief(checkpoint.claim()));
    }
    if (message instanceof Stable stable) {
      return label(Trace.Topic.CHECKPOINTS, message, brief(stable.proof().claim()));
    }
    if (message instanceof ViewChange change) {
      return label(Trace.Topic.VIEW_CHANGES, message, "(v" + change.shown().view() + ")");
    }
    return message instanceof NewView newView
        ? label(Trace.Topic.VIEW_CHANGES, message, brief(newView.view(), newView.base()))
        : Trace.named(Trace.Topic.ROUTINE, message);
  }

  private static String brief(Claim claim) {
    return "(%s, %s)"
        .formatted(claim.snapshot().slot(), Trace.brief(claim.snapshot().root()));
  }

  /** Names a run by its last slot. */
  private static String brief(long view, Run run) {
    return run.isEmpty()
        ? "(v" + view + ")"
        : Trace.brief(new Position(view, run.end(), run.batchAt(run.end())));
  }

  private static Trace.Label label(Trace.Topic topic, Message message, String detail) {
    return new Trace.Label(topic, Trace.named(topic, message).text() + detail);
  }
}
