package dev.tagma.internal.message;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.util.Text;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CodingErrorAction;
import java.util.Optional;

/** A message from a replica to a client. Its connection authenticates it. */
public sealed interface ToClient extends Encodable {
  int REPLY = 1;
  int ANSWERS = 2;
  int STATUS = 3;

  static ToClient read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case REPLY ->
        new Reply(
            in.number(),
            Position.read(in),
            Firmness.read(in),
            SessionId.read(in),
            in.number(),
            Results.read(in));
      case ANSWERS -> new Answers(in.number(), in.number(), Position.read(in), Results.read(in));
      case STATUS ->
        new Status(
            in.number(),
            Position.read(in),
            Snapshot.read(in),
            Snapshot.read(in),
            in.flag(),
            in.flag(),
            in.upTo(100),
            in.number(),
            in.number(),
            new UsigState(in.flag(), in.flag()),
            ClockReadings.read(in),
            in.optional(Status::readNote),
            in.optional(Status::readNote));
      default -> throw Decoder.unknown("reply", tag);
    };
  }

  /**
   * The outcome of an envelope.
   *
   * @param position the sender's active view, with the envelope's own slot and history hash
   * @param results the encoded {@link Result}s of the envelope's first operations. If a limit left
   *     some out, those were not executed. If there are none, the session is not open
   */
  record Reply(
      long epoch,
      Position position,
      Firmness firmness,
      SessionId session,
      long first,
      Results results)
      implements ToClient {
    @Override
    public void writeTo(Encoder out) {
      out.tag(REPLY).number(epoch).value(position).tag(firmness.tag());
      out.value(session).number(first).value(results);
    }
  }

  /**
   * The answers to a one-round read.
   *
   * @param position the sender's active view, and the last slot that it had executed
   * @param results the encoded {@link Result}s of the first queries. The rest must be ordered
   */
  record Answers(long epoch, long round, Position position, Results results) implements ToClient {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ANSWERS).number(epoch).number(round).value(position).value(results);
    }
  }

  /**
   * How a replica says it is doing.
   *
   * @param executed the latest view that it has entered, with the last slot that it executed
   * @param stored the stable checkpoint that is on its disk
   * @param latest its own latest checkpoint, stable or not
   * @param active whether it has installed its view's base
   * @param fetching whether it is fetching the state
   * @param fetchedPercent about how far it is with that
   * @param differedAt the last slot since it started at which its state was not the agreed one, or
   *     0
   * @param rollbacks how often since it started it has undone slots that it had executed
   * @param alarm what proves that a trusted counter has been cloned or broken, if it has seen that
   * @param unfinished names the operation at which its execution has stopped, if it has
   */
  record Status(
      long epoch,
      Position executed,
      Snapshot stored,
      Snapshot latest,
      boolean active,
      boolean fetching,
      int fetchedPercent,
      long differedAt,
      long rollbacks,
      UsigState usig,
      ClockReadings clock,
      Optional<String> alarm,
      Optional<String> unfinished)
      implements ToClient {
    /** The alarm and the unfinished operation are each cut to this length in UTF-8. */
    public static final int NOTE_BYTES = 1024;

    public Status {
      alarm = alarm.map(Status::cut);
      unfinished = unfinished.map(Status::cut);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(STATUS).number(epoch).value(executed).value(stored).value(latest);
      out.flag(active)
          .flag(fetching)
          .number(fetchedPercent)
          .number(differedAt)
          .number(rollbacks)
          .value(usig)
          .value(clock);
      out.optional(alarm.map(Status::note)).optional(unfinished.map(Status::note));
    }

    /** Says of a replica that its execution has stopped at an operation, and what to do. */
    public static String cannotFinish(String unfinished) {
      return "cannot finish " + Text.printable(unfinished) + "; see 'tagma admin abort --help'";
    }

    private static Encodable note(String text) {
      return out -> out.text(text);
    }

    private static String readNote(Decoder in) {
      return in.text(NOTE_BYTES);
    }

    /** Returns the whole characters that fit in {@link #NOTE_BYTES}. */
    private static String cut(String text) {
      ByteBuffer fitted = ByteBuffer.allocate(NOTE_BYTES);
      UTF_8
          .newEncoder()
          .onMalformedInput(CodingErrorAction.REPLACE)
          .encode(CharBuffer.wrap(text), fitted, true);
      return new String(fitted.array(), 0, fitted.position(), UTF_8);
    }
  }

  /**
   * What a replica knows of its trusted counter.
   *
   * @param protects whether it is out of reach of whoever controls the replica
   * @param away whether a call is waiting for it to come back
   */
  record UsigState(boolean protects, boolean away) implements Encodable {
    public static final UsigState NONE = new UsigState(false, false);

    @Override
    public void writeTo(Encoder out) {
      out.flag(protects).flag(away);
    }
  }
}
