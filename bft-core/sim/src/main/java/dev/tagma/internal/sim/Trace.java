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
import dev.tagma.internal.yaml.Spelling;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Records a run, to be drawn as a sequence diagram. */
public final class Trace implements SimNetwork.Tap {
  private static final int MAX_ROWS = 100_000;

  /** What a row is about. A reader can show and hide each topic. */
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

  /** How a message is shown. */
  public record Label(Topic topic, String text) {}

  /** A message, as it arrives or as it is lost; or an event, which has one party twice. */
  record Row(long micros, Principal from, Principal to, Label label, boolean lost) {}

  private final Simulation sim;

  private final List<Row> rows = new ArrayList<>();

  Trace(Simulation sim) {
    this.sim = sim;
  }

  /** Returns a page that needs no other file. */
  public String html(String title, String verdict) {
    String cut = rows.size() < MAX_ROWS ? "" : " Only the first " + MAX_ROWS + " rows are shown.";
    List<Principal> parties = rows.stream()
        .flatMap(row -> Stream.of(row.from(), row.to()))
        .distinct()
        .sorted(Comparator.comparing((Principal party) -> party instanceof ClientId)
            .thenComparing(
                party -> party instanceof ReplicaId replica ? replica.index() : Integer.MAX_VALUE)
            .thenComparing(Principal::toString))
        .toList();
    return TracePage.render(title, verdict + cut, parties, rows);
  }

  void note(Principal who, String what) {
    add(who, who, new Label(Topic.FAULTS, who + " " + what), false);
  }

  @Override
  public void sent(Post post, boolean lost) {
    if (lost) {
      add(post.from().principal(), post.to().principal(), describe(post), true);
    }
  }

  @Override
  public void delivered(Post post) {
    add(post.from().principal(), post.to().principal(), describe(post), false);
  }

  @Override
  public void rejected(Party by, Party peer, String reason) {
    note(by.principal(), "rejects " + peer.principal() + ": " + reason);
  }

  private void add(Principal from, Principal to, Label label, boolean lost) {
    if (rows.size() < MAX_ROWS) {
      rows.add(new Row(sim.scheduler().micros(), from, to, label, lost));
    }
  }

  private Label describe(Post post) {
    ProtocolKit kit = sim.kit(post.from().cluster().protocol());
    try {
      Optional<Decoder> ofProtocol = post.ofProtocol();
      if (ofProtocol.isPresent()) {
        return kit.describe(ofProtocol.get());
      }
      Encodable message =
          Post.decode(kit, post.from().principal(), post.to().principal(), post.message());
      if (message instanceof ToReplica request) {
        return describe(request);
      }
      if (message instanceof ToClient reply) {
        return describe(reply);
      }
      if (message instanceof PeerMessage peers) {
        return describe(peers);
      }
      return message instanceof Post.Handovers
          ? new Label(Topic.EPOCHS, "HANDOVERS to epoch " + post.from().epochs().number())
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
    if (message instanceof PeerMessage.Endorsement || message instanceof PeerMessage.HasState) {
      return named(Topic.EPOCHS, message);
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
