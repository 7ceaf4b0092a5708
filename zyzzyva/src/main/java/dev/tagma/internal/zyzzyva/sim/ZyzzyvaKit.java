package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.ForgingProtocol;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Trace;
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
import java.util.function.Function;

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
  public Function<Host, Protocol<?>> makeByzantine(
      Protocol.Factory real, StolenCredentials credentials) {
    MessageForger forger = new MessageForger(credentials);
    return host -> new ForgingProtocol<>(host, real, forger);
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
  public Trace.Label describe(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Order order) {
      return label(Trace.Topic.ORDERING, message, order.position());
    }
    if (message instanceof Vote vote) {
      return label(Trace.Topic.ORDERING, message, vote.position());
    }
    if (message instanceof Certificate certificate) {
      return label(Trace.Topic.ORDERING, message, certificate.position());
    }
    if (message instanceof Checkpoint checkpoint) {
      return label(message, checkpoint.statement());
    }
    if (message instanceof Message.Stable stable) {
      return label(message, stable.certificate().statement());
    }
    if (message instanceof ViewChange change) {
      return label(
          Trace.Topic.VIEW_CHANGES,
          message,
          change.body().history().tip(change.body().view()));
    }
    if (message instanceof Confirm confirm) {
      return label(Trace.Topic.VIEW_CHANGES, message, confirm.base());
    }
    if (message instanceof Confirmed confirmed) {
      return label(Trace.Topic.VIEW_CHANGES, message, confirmed.certificate().position());
    }
    return Trace.named(
        message instanceof Progress
            ? Trace.Topic.ROUTINE
            : message instanceof FillHole ? Trace.Topic.CATCH_UP : Trace.Topic.VIEW_CHANGES,
        message);
  }

  private static Trace.Label label(Message message, CheckpointStatement statement) {
    return label(
        Trace.Topic.CHECKPOINTS,
        message,
        new Position(
            statement.view(),
            statement.checkpoint().slot(),
            statement.checkpoint().history()));
  }

  private static Trace.Label label(Trace.Topic topic, Message message, Position position) {
    return new Trace.Label(topic, Trace.named(topic, message).text() + Trace.brief(position));
  }
}
