package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.ArrayList;
import java.util.List;

/**
 * The outcome of one operation. The payload is the operation's return value, or an error message in
 * UTF-8 if it did not succeed.
 */
public record Result(Kind kind, Bytes payload) implements Encodable {
  /** How the operation ended. */
  public enum Kind {
    DONE(0),
    /**
     * The operation failed, and its writes were discarded. The service threw an exception, the call
     * exceeded a limit or was aborted, or an admin command was invalid.
     */
    FAILED(1),
    /** The client's role does not allow the operation, so the service was not called. */
    DENIED(2),
    /**
     * The client is suspended because too many of its calls have been aborted, so the service was
     * not called.
     */
    SUSPENDED(3);

    private final int tag;

    Kind(int tag) {
      this.tag = tag;
    }
  }

  public static Result done(Bytes payload) {
    return new Result(Kind.DONE, payload);
  }

  public static Result failed(String message) {
    return new Result(Kind.FAILED, Bytes.utf8(message));
  }

  public static Result read(Decoder in) {
    int tag = in.tag();
    Kind kind = switch (tag) {
      case 0 -> Kind.DONE;
      case 1 -> Kind.FAILED;
      case 2 -> Kind.DENIED;
      case 3 -> Kind.SUSPENDED;
      default -> throw Decoder.unknownTag("result", tag);
    };
    return new Result(kind, in.bytes(Limits.PAYLOAD_BYTES));
  }

  /** Decodes results that were encoded one after another, without a count prefix. */
  public static List<Result> readAll(Bytes encoded) {
    Decoder in = new Decoder(encoded);
    List<Result> results = new ArrayList<>();
    while (in.remaining() > 0) {
      MalformedException.require(results.size() < Limits.ENVELOPE_OPERATIONS, "too many results");
      results.add(read(in));
    }
    return results;
  }

  @Override
  public void writeTo(Encoder out) {
    out.tag(kind.tag).bytes(payload);
  }
}
