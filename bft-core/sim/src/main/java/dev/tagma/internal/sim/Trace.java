package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.yaml.Spelling;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** Records a run, to be drawn as a sequence diagram. */
public final class Trace implements SimNetwork.Tap {
  private static final int MAX_ROWS = 100_000;

  /** What a row is about. A reader can show and hide each topic. */
  public enum Topic {
    FAULTS,
    REQUESTS,
    ORDERING,
    VIEW_CHANGES,
    CHECKPOINTS,
    CATCH_UP,
    ROUTINE
  }

  /** How a message is shown. */
  public record Label(Topic topic, String text) {}

  /** A message, as it arrives or as it is lost; or an event, which has one party twice. */
  record Row(long micros, Principal from, Principal to, Label label, boolean lost) {}

  private final Simulation sim;
  private final ProtocolKit kit;
  private final List<Row> rows = new ArrayList<>();

  Trace(Simulation sim, ProtocolKit kit) {
    this.sim = sim;
    this.kit = kit;
  }

  /** Returns a page that needs no other file. */
  public String html(String title, String verdict) {
    String cut = rows.size() < MAX_ROWS ? "" : " Only the first " + MAX_ROWS + " rows are shown.";
    return TracePage.render(
        title, verdict + cut, List.copyOf(sim.keys().cluster().keys().keySet()), rows);
  }

  void note(Principal who, String what) {
    add(who, who, new Label(Topic.FAULTS, who + " " + what), false);
  }

  @Override
  public void sent(Principal from, Principal to, byte[] message, boolean lost) {
    if (lost) {
      add(from, to, describe(from, to, message), true);
    }
  }

  @Override
  public void delivered(Principal from, Principal to, byte[] message) {
    add(from, to, describe(from, to, message), false);
  }

  @Override
  public void rejected(Principal by, Principal peer, String reason) {
    note(by, "rejects " + peer + ": " + reason);
  }

  private void add(Principal from, Principal to, Label label, boolean lost) {
    if (rows.size() < MAX_ROWS) {
      rows.add(new Row(sim.scheduler().micros(), from, to, label, lost));
    }
  }

  private Label describe(Principal from, Principal to, byte[] message) {
    Decoder in = new Decoder(message);
    try {
      if (from instanceof ClientId || to instanceof ClientId) {
        return from instanceof ClientId
            ? describe(ToReplica.read(in))
            : describe(ToClient.read(in));
      }
      int tag = in.tag();
      return tag == PeerMessage.PROTOCOL ? kit.describe(in) : describe(PeerMessage.read(tag, in));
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
              + Spelling.of(reply.firmness()));
    }
    return named(message instanceof ToClient.Answers ? Topic.REQUESTS : Topic.ROUTINE, message);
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
    if (message instanceof PeerMessage.Outline) {
      return named(Topic.ORDERING, message);
    }
    return named(message instanceof PeerMessage.Forward ? Topic.REQUESTS : Topic.CATCH_UP, message);
  }

  /** Returns a label that gives only a message's kind. */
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
