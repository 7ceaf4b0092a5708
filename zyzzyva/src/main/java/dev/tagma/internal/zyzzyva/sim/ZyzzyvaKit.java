package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.ForgingTwin;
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

/** Lets the simulator corrupt, watch and draw Zyzzyva. */
public final class ZyzzyvaKit implements ProtocolKit {
  @Override
  public Set<ProtocolKind> kinds() {
    return new ZyzzyvaFactory().kinds();
  }

  @Override
  public Function<Host, Protocol<?>> corrupt(Protocol.Factory real, Loot loot) {
    Forger forger = new Forger(loot);
    return host -> new ForgingTwin<>(host, real, forger);
  }

  @Override
  public Watcher watch(Cluster cluster) {
    return new PromiseWatcher();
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
      return label(message, checkpoint.claim());
    }
    if (message instanceof Message.Stable stable) {
      return label(message, stable.proof().claim());
    }
    if (message instanceof ViewChange change) {
      return label(
          Trace.Topic.VIEW_CHANGES,
          message,
          change.shown().log().tip(change.shown().view()));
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

  private static Trace.Label label(Message message, Claim claim) {
    return label(
        Trace.Topic.CHECKPOINTS,
        message,
        new Position(claim.view(), claim.snapshot().slot(), claim.snapshot().history()));
  }

  private static Trace.Label label(Trace.Topic topic, Message message, Position position) {
    return new Trace.Label(topic, Trace.named(topic, message).text() + Trace.brief(position));
  }
}
