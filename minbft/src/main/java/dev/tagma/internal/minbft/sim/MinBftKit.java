package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.CheckpointStatement;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.MinBftFactory;
import dev.tagma.internal.minbft.StreamMessage;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import dev.tagma.internal.minbft.ViewChangeEvidence;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.TraceLabel;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The simulator's support for MinBFT and MinZyzzyva: it creates Byzantine replicas, checks the
 * messages of correct ones, and labels messages in traces.
 */
public final class MinBftKit implements ProtocolKit {
  @Override
  public Set<ProtocolKind> kinds() {
    return new MinBftFactory().kinds();
  }

  @Override
  public BiFunction<Host, TrustedCounter, Protocol<?>> makeByzantine(
      Protocol.Factory real, StolenCredentials credentials) {
    MessageForger forger = new MessageForger(credentials);
    return (host, counter) -> new ByzantineTwin(host, counter, real, forger);
  }

  /**
   * Returns an endless stream of bundles that peers must store. The first votes for the window's
   * last slot, which keeps truncation points from passing the meaningless VIEW-CHANGEs that follow
   * it.
   */
  @Override
  public Stream<Encodable> fillerMessages(StolenCredentials credentials) {
    ClusterConfig cluster = credentials.keyring().cluster();
    StreamMessage first = new StreamMessage.Commit(
        new Position(0, cluster.checkpointInterval().window(), cluster.digest()));
    return Stream.concat(Stream.of(first), Stream.generate(() -> new StreamMessage.ViewChange(0)))
        .map(message ->
            new Bundle(credentials.id(), credentials.usig().counter() + 1, List.of(message)))
        .map(bundle -> new CertifiedBundle(
            bundle, credentials.usig().createUi(bundle.counter(), bundle.digest(cluster))));
  }

  @Override
  public List<? extends Encodable> contents(Encodable message) {
    return message instanceof Message.CertifiedBundle certified
        ? certified.bundle().messages()
        : List.of();
  }

  @Override
  public Encodable read(Decoder in) {
    return Message.read(in);
  }

  @Override
  public Watcher watch(ClusterConfig cluster) {
    return new StreamWatcher(cluster);
  }

  @Override
  public TraceLabel describe(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof CertifiedBundle certified) {
      Bundle bundle = certified.bundle();
      return new TraceLabel(
          bundle.messages().get(0) instanceof Vote
              ? TraceLabel.Topic.ORDERING
              : TraceLabel.Topic.VIEW_CHANGES,
          bundle.messages().stream()
              .map(MinBftKit::describe)
              .collect(Collectors.joining(
                  " ", "R" + bundle.sender().index() + "#" + bundle.counter() + " ", "")));
    }
    if (message instanceof Checkpoint checkpoint) {
      CheckpointStatement statement = checkpoint.statement();
      return new TraceLabel(
          TraceLabel.Topic.CHECKPOINTS,
          "CHECKPOINT(v%s, %s) %s"
              .formatted(
                  statement.view(), statement.checkpointId().slot(), statement.truncationPoints()));
    }
    if (message instanceof CheckpointCertificate certificate
        && !certificate.checkpoints().isEmpty()) {
      return new TraceLabel(
          TraceLabel.Topic.CHECKPOINTS,
          "CHECKPOINT-CERTIFICATE(v%s, %s)"
              .formatted(certificate.view(), certificate.checkpointId().slot()));
    }
    if (message instanceof ViewChangeEvidence evidence) {
      return new TraceLabel(
          TraceLabel.Topic.VIEW_CHANGES,
          "R%s's EVIDENCE(v%s)".formatted(evidence.sender().index(), evidence.view()));
    }
    if (message instanceof Confirm confirm) {
      return new TraceLabel(
          TraceLabel.Topic.VIEW_CHANGES, "CONFIRM" + TraceLabel.brief(confirm.base()));
    }
    if (message instanceof ConfirmCertificate confirmCertificate) {
      return new TraceLabel(
          TraceLabel.Topic.VIEW_CHANGES,
          "CONFIRM-CERTIFICATE" + TraceLabel.brief(confirmCertificate.position()));
    }
    return TraceLabel.named(
        message instanceof Progress ? TraceLabel.Topic.ROUTINE : TraceLabel.Topic.VIEW_CHANGES,
        message);
  }

  private static String describe(StreamMessage message) {
    if (message instanceof Vote vote) {
      return (vote instanceof Prepare ? "PREPARE" : "COMMIT") + TraceLabel.brief(vote.position());
    }
    if (message instanceof StreamMessage.NewKey) {
      return "NEW-KEY";
    }
    if (message instanceof StreamMessage.Placeholder placeholder) {
      return "(of epoch " + placeholder.epoch() + ")";
    }
    return (message instanceof ViewChange ? "VIEW-CHANGE(v" : "NEW-VIEW(v") + message.view() + ")";
  }
}
