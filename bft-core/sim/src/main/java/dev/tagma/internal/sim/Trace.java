package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.yaml.EnumNames;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A recording of a run's messages and faults, which can be drawn as a sequence diagram. */
public final class Trace implements SimNetwork.Tap {
  private static final int MAX_ROWS = 100_000;

  /** The category of a row. The HTML page lets its reader show or hide each category. */
  public enum Topic {
    FAULTS,
    EPOCHS,
    REQUESTS,
    ORDERING,
    VIEW_CHANGES,
    CHECKPOINTS,
    CATCH_UP,
    ROUTINE
  }

  /** The category and the text under which a message or an event is shown. */
  public record Label(Topic topic, String text) {}

  /**
   * One row of the diagram: a message that arrived or was lost, or an event at one process. For an
   * event, {@code from} equals {@code to}.
   */
  record Row(long micros, Principal from, Principal to, Label label, boolean lost) {}

  private final Simulation sim;

  private final List<Row> rows = new ArrayList<>();

  Trace(Simulation sim) {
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
  void addEvent(Principal who, String what) {
    add(who, who, new Label(Topic.FAULTS, who + " " + what), false);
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

  private void add(Principal from, Principal to, Label label, boolean lost) {
    if (rows.size() < MAX_ROWS) {
      rows.add(new Row(sim.scheduler().micros(), from, to, label, lost));
    }
  }

  private Label describe(Packet packet) {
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
          ? new Label(
              Topic.EPOCHS,
              "EPOCH-CERTIFICATES to epoch " + packet.from().epochs().number())
          : named(Topic.EPOCHS, message);
    } catch (MalformedException e) {
      return new Label(Topic.FAULTS, "malformed: " + e.getMessage());
    }
  }

  private static Label describe(ToReplica message) {
    if (message instanceof ToReplica.Submit submit) {
      return new Label(
          Topic.REQUESTS,
          (submit.retry() ? "RETRY #" : "REQUEST #")
              + submit.envelope().header().first());
    }
    return named(
        message instanceof ToReplica.Attach || message instanceof ToReplica.AskStatus
            ? Topic.ROUTINE
            : Topic.REQUESTS,
        message);
  }

  private static Label describe(ToClient message) {
    if (message instanceof ToClient.Reply reply) {
      return new Label(
          Topic.REQUESTS,
          "REPLY #" + reply.first() + ", slot " + reply.position().slot() + ", "
              + EnumNames.of(reply.commitLevel()));
    }
    return named(message instanceof ToClient.ReadAnswers ? Topic.REQUESTS : Topic.ROUTINE, message);
  }

  private static Label describe(PeerMessage message) {
    if (message instanceof PeerMessage.Complained complained) {
      return new Label(
          Topic.VIEW_CHANGES,
          complained.complaints().stream()
              .map(complaint -> "R" + complaint.sender().index() + " of v" + complaint.view())
              .collect(Collectors.joining(", ", "COMPLAINT ", "")));
    }
    if (message instanceof PeerMessage.Offer offer) {
      return new Label(Topic.ORDERING, "BATCH " + brief(offer.batch().digest()));
    }
    if (message instanceof PeerMessage.Endorsement || message instanceof PeerMessage.HasState) {
      return named(Topic.EPOCHS, message);
    }
    if (message instanceof PeerMessage.CompactBatch) {
      return named(Topic.ORDERING, message);
    }
    return named(message instanceof PeerMessage.Forward ? Topic.REQUESTS : Topic.CATCH_UP, message);
  }

  /**
   * Returns a label whose text is only the name of the message's class, such as {@code ASK-READY}
   * for {@code AskReady}.
   */
  public static Label named(Topic topic, Encodable message) {
    return new Label(
        topic,
        message
            .getClass()
            .getSimpleName()
            .replaceAll("(?<=.)(?=[A-Z])", "-")
            .toUpperCase(Locale.ROOT));
  }

  public static String brief(Position position) {
    return "(v%s, %s, %s)".formatted(position.view(), position.slot(), brief(position.history()));
  }

  public static String brief(Digest digest) {
    return digest.toString().substring(0, 4);
  }
}
