package dev.tagma.internal.sim.trace;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.TraceLabel;
import dev.tagma.internal.yaml.EnumNames;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A recording of a run's messages and faults, which can be drawn as a sequence diagram. */
public final class Trace implements SimNetwork.Tap {
  private static final int MAX_ROWS = 100_000;

  /**
   * One row of the diagram: a message that arrived or was lost, or an event at one process. For an
   * event, {@code from} equals {@code to}.
   */
  record Row(long micros, Principal from, Principal to, TraceLabel label, boolean lost) {}

  private final Simulation sim;

  private final List<Row> rows = new ArrayList<>();

  public Trace(Simulation sim) {
    this.sim = sim;
  }

  /** Returns the sequence diagram as a self-contained HTML page. */
  public String html(String title, String verdict) {
    String cut = rows.size() < MAX_ROWS ? "" : " Only the first " + MAX_ROWS + " rows are shown.";
    List<Principal> participants = rows.stream()
        .flatMap(row -> Stream.of(row.from(), row.to()))
        .distinct()
        .sorted(Comparator.comparing((Principal participant) -> participant instanceof ClientId)
            .thenComparing(participant ->
                participant instanceof ReplicaId replica ? replica.index() : Integer.MAX_VALUE)
            .thenComparing(Principal::toString))
        .toList();
    return TracePage.render(title, verdict + cut, participants, rows);
  }

  /** Adds a row for an event at one process, such as an injected fault. */
  public void addEvent(Principal who, String what) {
    add(who, who, new TraceLabel(TraceLabel.Topic.FAULTS, who + " " + what), false);
  }

  @Override
  public void sent(Packet packet, boolean lost) {
    if (lost) {
      add(packet.from().principal(), packet.to().principal(), describe(packet), true);
    }
  }

  @Override
  public void delivered(Packet packet) {
    add(packet.from().principal(), packet.to().principal(), describe(packet), false);
  }

  @Override
  public void rejected(SimEndpoint by, SimEndpoint peer, String reason) {
    addEvent(by.principal(), "rejects " + peer.principal() + ": " + reason);
  }

  private void add(Principal from, Principal to, TraceLabel label, boolean lost) {
    if (rows.size() < MAX_ROWS) {
      rows.add(new Row(sim.scheduler().micros(), from, to, label, lost));
    }
  }

  private TraceLabel describe(Packet packet) {
    ProtocolKit kit = sim.kit(packet.from().cluster().protocol());
    try {
      Optional<Decoder> protocolMessage = packet.protocolMessage();
      if (protocolMessage.isPresent()) {
        return kit.describe(protocolMessage.get());
      }
      Encodable message =
          Packet.decode(kit, packet.from().principal(), packet.to().principal(), packet.message());
      if (message instanceof ToReplica request) {
        return describe(request);
      }
      if (message instanceof ToClient reply) {
        return describe(reply);
      }
      if (message instanceof PeerMessage peers) {
        return describe(peers);
      }
      return message instanceof Packet.EpochCertificates
          ? new TraceLabel(
              TraceLabel.Topic.EPOCHS,
              "EPOCH-CERTIFICATES to epoch " + packet.from().epochs().number())
          : TraceLabel.named(TraceLabel.Topic.EPOCHS, message);
    } catch (MalformedException e) {
      return new TraceLabel(TraceLabel.Topic.FAULTS, "malformed: " + e.getMessage());
    }
  }

  private static TraceLabel describe(ToReplica message) {
    if (message instanceof ToReplica.Submit submit) {
      return new TraceLabel(
          TraceLabel.Topic.REQUESTS,
          (submit.retry() ? "RETRY #" : "REQUEST #")
              + submit.envelope().header().first());
    }
    return TraceLabel.named(
        message instanceof ToReplica.Attach || message instanceof ToReplica.AskStatus
            ? TraceLabel.Topic.ROUTINE
            : TraceLabel.Topic.REQUESTS,
        message);
  }

  private static TraceLabel describe(ToClient message) {
    if (message instanceof ToClient.Collected collected) {
      return new TraceLabel(
          TraceLabel.Topic.REQUESTS,
          "COLLECTED #" + collected.reply().first() + ", slot "
              + collected.reply().position().slot() + ", " + collected.macs().size() + " MACs");
    }
    if (message instanceof ToClient.Reply reply) {
      return new TraceLabel(
          TraceLabel.Topic.REQUESTS,
          "REPLY #" + reply.first() + ", slot " + reply.position().slot() + ", "
              + EnumNames.of(reply.commitLevel()));
    }
    return TraceLabel.named(
        message instanceof ToClient.ReadAnswers
            ? TraceLabel.Topic.REQUESTS
            : TraceLabel.Topic.ROUTINE,
        message);
  }

  private static TraceLabel describe(PeerMessage message) {
    if (message instanceof PeerMessage.Complained complained) {
      return new TraceLabel(
          TraceLabel.Topic.VIEW_CHANGES,
          complained.complaints().stream()
              .map(complaint -> "R" + complaint.sender().index() + " of v" + complaint.view())
              .collect(Collectors.joining(", ", "COMPLAINT ", "")));
    }
    if (message instanceof PeerMessage.Offer offer) {
      return new TraceLabel(
          TraceLabel.Topic.ORDERING, "BATCH " + TraceLabel.brief(offer.batch().digest()));
    }
    if (message instanceof PeerMessage.Endorsement || message instanceof PeerMessage.HasState) {
      return TraceLabel.named(TraceLabel.Topic.EPOCHS, message);
    }
    if (message instanceof PeerMessage.CompactBatch) {
      return TraceLabel.named(TraceLabel.Topic.ORDERING, message);
    }
    return TraceLabel.named(
        message instanceof PeerMessage.Forward
            ? TraceLabel.Topic.REQUESTS
            : TraceLabel.Topic.CATCH_UP,
        message);
  }
}
