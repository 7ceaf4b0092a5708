package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.pbft.BatchRange;
import dev.tagma.internal.pbft.Message;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.pbft.PbftFactory;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.sim.protocol.ForgingProtocol;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.TraceLabel;
import java.util.Set;
import java.util.function.BiFunction;

/**
 * The simulator's support for PBFT: it makes Byzantine replicas, checks the messages of correct
 * replicas, and labels messages in traces.
 */
public final class PbftKit implements ProtocolKit {
  @Override
  public Set<ProtocolKind> kinds() {
    return new PbftFactory().kinds();
  }

  @Override
  public BiFunction<Host, TrustedCounter, Protocol<?>> makeByzantine(
      Protocol.Factory real, StolenCredentials credentials) {
    MessageForger forger = new MessageForger(credentials);
    return (host, counter) -> new ForgingProtocol<>(host, counter, real, forger);
  }

  @Override
  public Watcher watch(ClusterConfig cluster) {
    return new VoteChecker(cluster);
  }

  @Override
  public Encodable read(Decoder in) {
    return Message.read(in);
  }

  @Override
  public TraceLabel describe(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Vote vote) {
      String commits =
          vote.commits().isEmpty() ? "" : " + COMMIT" + brief(vote.view(), vote.commits());
      return label(
          TraceLabel.Topic.ORDERING, message, brief(vote.view(), vote.batches()) + commits);
    }
    if (message instanceof Commit commit) {
      return label(TraceLabel.Topic.ORDERING, message, brief(commit.view(), commit.batches()));
    }
    if (message instanceof Decided decided) {
      return label(TraceLabel.Topic.CATCH_UP, message, brief(decided.view(), decided.batches()));
    }
    if (message instanceof Checkpoint checkpoint) {
      return label(TraceLabel.Topic.CHECKPOINTS, message, brief(checkpoint.statement()));
    }
    if (message instanceof Stable stable) {
      return label(
          TraceLabel.Topic.CHECKPOINTS, message, brief(stable.certificate().statement()));
    }
    if (message instanceof ViewChange change) {
      return label(TraceLabel.Topic.VIEW_CHANGES, message, "(v" + change.body().view() + ")");
    }
    return message instanceof NewView newView
        ? label(TraceLabel.Topic.VIEW_CHANGES, message, brief(newView.view(), newView.base()))
        : TraceLabel.named(TraceLabel.Topic.ROUTINE, message);
  }

  private static String brief(CheckpointStatement statement) {
    return "(%s, %s)"
        .formatted(
            statement.checkpoint().slot(),
            TraceLabel.brief(statement.checkpoint().root()));
  }

  /** Describes a range for a trace, by its view, its last slot and that slot's batch. */
  private static String brief(long view, BatchRange range) {
    return range.isEmpty()
        ? "(v" + view + ")"
        : TraceLabel.brief(new Position(view, range.end(), range.batchAt(range.end())));
  }

  private static TraceLabel label(TraceLabel.Topic topic, Message message, String detail) {
    return new TraceLabel(topic, TraceLabel.named(topic, message).text() + detail);
  }
}
