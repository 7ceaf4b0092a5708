package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Bundle;
import dev.tagma.internal.minbft.Evidence;
import dev.tagma.internal.minbft.Header;
import dev.tagma.internal.minbft.Header.Prepare;
import dev.tagma.internal.minbft.Header.ViewChange;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Claim;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.minbft.MinBftFactory;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Trace;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Lets the simulator corrupt, watch and draw MinBFT. */
public final class MinBftKit implements ProtocolKit {
  @Override
  public Set<ProtocolKind> kinds() {
    return new MinBftFactory().kinds();
  }

  @Override
  public Function<Host, Protocol<?>> corrupt(Protocol.Factory real, Loot loot) {
    Forger forger = new Forger(loot);
    return host -> new Twin(host, real, forger);
  }

  /** A vote for the window's last slot keeps marks from passing the VIEW-CHANGEs that follow it. */
  @Override
  public Stream<Encodable> filler(Loot loot) {
    Cluster cluster = loot.keyring().cluster();
    Header first = new Header.Commit(new Position(0, cluster.cadence().window(), cluster.digest()));
    return Stream.concat(Stream.of(first), Stream.generate(() -> new Header.ViewChange(0)))
        .map(header -> new Bundle(loot.id(), loot.usig().counter() + 1, List.of(header)))
        .map(bundle ->
            new Certified(bundle, loot.usig().createUi(bundle.counter(), bundle.digest(cluster))));
  }

  @Override
  public Encodable read(Decoder in) {
    return Message.read(in);
  }

  @Override
  public Watcher watch(Cluster cluster) {
    return new StreamWatcher(cluster);
  }

  @Override
  public Trace.Label describe(Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Certified certified) {
      Bundle bundle = certified.bundle();
      return new Trace.Label(
          bundle.headers().get(0) instanceof Vote ? Trace.Topic.ORDERING : Trace.Topic.VIEW_CHANGES,
          bundle.headers().stream()
              .map(MinBftKit::describe)
              .collect(Collectors.joining(
                  " ", "R" + bundle.sender().index() + "#" + bundle.counter() + " ", "")));
    }
    if (message instanceof Checkpoint checkpoint) {
      Claim claim = checkpoint.claim();
      return new Trace.Label(
          Trace.Topic.CHECKPOINTS,
          "CHECKPOINT(v%s, %s) %s".formatted(claim.view(), claim.snapshot().slot(), claim.marks()));
    }
    if (message instanceof Proof proof && !proof.checkpoints().isEmpty()) {
      return new Trace.Label(
          Trace.Topic.CHECKPOINTS,
          "PROOF(v%s, %s)".formatted(proof.view(), proof.snapshot().slot()));
    }
    if (message instanceof Evidence evidence) {
      return new Trace.Label(
          Trace.Topic.VIEW_CHANGES,
          "R%s's EVIDENCE(v%s)".formatted(evidence.sender().index(), evidence.view()));
    }
    if (message instanceof Confirm confirm) {
      return new Trace.Label(Trace.Topic.VIEW_CHANGES, "CONFIRM" + Trace.brief(confirm.base()));
    }
    if (message instanceof Confirmed confirmed) {
      return new Trace.Label(
          Trace.Topic.VIEW_CHANGES, "CONFIRMED" + Trace.brief(confirmed.position()));
    }
    return Trace.named(
        message instanceof Progress ? Trace.Topic.ROUTINE : Trace.Topic.VIEW_CHANGES, message);
  }

  private static String describe(Header header) {
    if (header instanceof Vote vote) {
      return (vote instanceof Prepare ? "PREPARE" : "COMMIT") + Trace.brief(vote.position());
    }
    if (header instanceof Header.NewKey) {
      return "NEW-KEY";
    }
    if (header instanceof Header.Earlier earlier) {
      return "(of epoch " + earlier.epoch() + ")";
    }
    return (header instanceof ViewChange ? "VIEW-CHANGE(v" : "NEW-VIEW(v") + header.view() + ")";
  }
}
