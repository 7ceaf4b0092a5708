package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.sim.protocol.ForgingProtocol;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.TraceLabel;
import dev.tagma.internal.zyzzyva.Message;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.FillHole;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Progress;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import dev.tagma.internal.zyzzyva.ZyzzyvaFactory;
import java.util.Set;
import java.util.function.BiFunction;

/**
 * The simulator's support for Zyzzyva and Zyzzyva5: it makes Byzantine replicas, checks the
 * messages of correct replicas, and labels messages in traces.
 */
public final class ZyzzyvaKit implements ProtocolKit {
  @Override
  public Set<ProtocolKind> kinds() {
    return new ZyzzyvaFactory().kinds();
  }

  @Override
  public BiFunction<Host, TrustedCounter, Protocol<?>> makeByzantine(
      Protocol.Factory real, StolenCredentials credentials) {
    MessageForger forger = new MessageForger(credentials);
    return (host, counter) -> new ForgingProtocol<>(host, counter, real, forger);
  }

  @Override
  public Watcher watch(ClusterConfig cluster) {
    return new VoteChecker();
  }

  @Override
  public Encodable read(Decoder in) {
    return Message.read(in);
  }

  @Override
  public TraceLabel describe(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Order order) {
      return label(TraceLabel.Topic.ORDERING, message, order.position());
    }
    if (message instanceof Vote vote) {
      return label(TraceLabel.Topic.ORDERING, message, vote.position());
    }
    if (message instanceof Certificate certificate) {
      return label(TraceLabel.Topic.ORDERING, message, certificate.position());
    }
    if (message instanceof Checkpoint checkpoint) {
      return label(message, checkpoint.statement());
    }
    if (message instanceof Message.Stable stable) {
      return label(message, stable.certificate().statement());
    }
    if (message instanceof ViewChange change) {
      return label(
          TraceLabel.Topic.VIEW_CHANGES,
          message,
          change.body().history().tip(change.body().view()));
    }
    if (message instanceof Confirm confirm) {
      return label(TraceLabel.Topic.VIEW_CHANGES, message, confirm.base());
    }
    if (message instanceof Confirmed confirmed) {
      return label(
          TraceLabel.Topic.VIEW_CHANGES, message, confirmed.certificate().position());
    }
    return TraceLabel.named(
        message instanceof Progress
            ? TraceLabel.Topic.ROUTINE
            : message instanceof FillHole
                ? TraceLabel.Topic.CATCH_UP
                : TraceLabel.Topic.VIEW_CHANGES,
        message);
  }

  private static TraceLabel label(Message message, CheckpointStatement statement) {
    return label(
        TraceLabel.Topic.CHECKPOINTS,
        message,
        new Position(
            statement.view(),
            statement.checkpoint().slot(),
            statement.checkpoint().history()));
  }

  private static TraceLabel label(TraceLabel.Topic topic, Message message, Position position) {
    return new TraceLabel(
        topic, TraceLabel.named(topic, message).text() + TraceLabel.brief(position));
  }
}
