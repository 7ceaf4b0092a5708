package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** One ordered call of a client. */
public record Operation(Kind kind, Bytes payload) implements Encodable {

  public static final Operation NOTHING = new Operation(Kind.NOTHING, Bytes.EMPTY);

  /** What is to be done with the payload. */
  public enum Kind {
    /** Nothing: this opens a session, or learns whether it is still open. */
    NOTHING(0),
    COMMAND(1),
    QUERY(2),
    /** An admin's {@code Decree}, which the platform carries out. */
    DECREE(3);

    private final int tag;

    Kind(int tag) {
      this.tag = tag;
    }

    static Kind read(Decoder in) {
      int tag = in.tag();
      return switch (tag) {
        case 0 -> NOTHING;
        case 1 -> COMMAND;
        case 2 -> QUERY;
        case 3 -> DECREE;
        default -> throw Decoder.unknown("operation", tag);
      };
    }
  }

  public static Operation read(Decoder in) {
    return new Operation(Kind.read(in), in.bytes(Limits.PAYLOAD_BYTES));
  }

  static void skip(Decoder in) {
    Kind.read(in);
    in.skip(in.upTo(Limits.PAYLOAD_BYTES));
  }

  @Override
  public void writeTo(Encoder out) {
    out.tag(kind.tag).bytes(payload);
  }
}
