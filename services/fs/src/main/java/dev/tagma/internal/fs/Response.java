package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.List;

/**
 * What the service answers.
 *
 * @param result as RFC 1813 encodes it, from the status on
 */
public record Response(Progress progress, Bytes result) {
  /** What its sender should do next. */
  public enum Progress {
    DONE,
    /** It is done, and {@link Request#sweep} may find work. */
    LEFT_GARBAGE,
    /** It has no result yet, and is nearer to one. It must be sent again. */
    UNFINISHED
  }

  private static final List<Progress> BY_CODE =
      List.of(Progress.DONE, Progress.LEFT_GARBAGE, Progress.UNFINISHED);

  public static Response decode(Bytes encoded) {
    XdrReader in = new XdrReader(encoded);
    return new Response(BY_CODE.get(in.upTo(BY_CODE.size() - 1)), in.rest().toBytes());
  }

  Bytes encode() {
    return new XdrWriter().int32(BY_CODE.indexOf(progress)).toBytes().concat(result);
  }
}
