package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import java.util.Locale;

/** The category and the text under which a trace shows a message or an event. */
public record TraceLabel(Topic topic, String text) {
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

  /**
   * Returns a label whose text is only the name of the message's class, such as {@code ASK-READY}
   * for {@code AskReady}.
   */
  public static TraceLabel named(Topic topic, Encodable message) {
    return new TraceLabel(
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
