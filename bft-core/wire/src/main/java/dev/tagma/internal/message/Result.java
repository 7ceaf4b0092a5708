package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.ArrayList;
import java.util.List;

/** What came of one operation. The payload of a failure is its message. */
public record Result(Kind kind, Bytes payload) implements Encodable {
  /** How the operation ended. */
  public enum Kind {
    DONE(0),
    /** The service threw, and its writes were discarded. */
    FAILED(1),
    /** The client's role does not allow it, and the service was not called. */
    DENIED(2),
    /** Too many of the client's calls have been aborted, and the service was not called. */
    HELD_BACK(3);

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
      case 3 -> Kind.HELD_BACK;
      default -> throw Decoder.unknown("result", tag);
    };
    return new Result(kind, in.bytes(Limits.PAYLOAD_BYTES));
  }

  /** Reads results that stand one after another. */
  public static List<Result> readAll(Bytes encoded) {
    Decoder in = new Decoder(encoded.toByteArray());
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
