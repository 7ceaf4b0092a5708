package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * One command, query or control message that a client has ordered as part of an {@link Envelope}.
 */
public record Operation(Kind kind, Bytes payload) implements Encodable {

  public static final Operation NOTHING = new Operation(Kind.NOTHING, Bytes.EMPTY);

  /** What the payload is, and so how replicas execute the operation. */
  public enum Kind {
    /**
     * An operation without a payload or an effect. A client uses it to open a session, or to learn
     * whether the session is still open.
     */
    NOTHING(0),
    COMMAND(1),
    QUERY(2),
    /**
     * An {@code AdminCommand}, which the platform executes in place of the service. In a replica's
     * own envelope the payload is a {@code RenewalVote} instead.
     */
    ADMIN_COMMAND(3),
    /**
     * An {@code AdminCommand} that only a release with execution version 2 can execute, such as the
     * upgrade to that version. An older release does not know this tag, and so never orders the
     * operation. Under the older tag, that release would log the command and fail it, and this
     * release would then replay it with success. A further version needs a further tag.
     */
    ADMIN_COMMAND_V2(4);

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
        case 3 -> ADMIN_COMMAND;
        case 4 -> ADMIN_COMMAND_V2;
        default -> throw Decoder.unknownTag("operation", tag);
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
