package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.List;

/**
 * The file system service's response to a command or query.
 *
 * @param result the procedure's result in XDR, as RFC 1813 encodes it, beginning with the status
 */
public record FsResponse(Progress progress, Bytes result) {
  /** How far the request got, which tells its sender what to do next. */
  public enum Progress {
    /** The call is complete, and the sender has nothing more to do. */
    DONE,
    /**
     * The call is complete, but garbage blocks may remain, so the sender should send the command
     * that {@link FsRequest#sweep} returns.
     */
    LEFT_GARBAGE,
    /**
     * The call has only deleted some garbage blocks that were in its way, and has no result yet.
     * The sender must send it again.
     */
    UNFINISHED
  }

  private static final List<Progress> BY_CODE =
      List.of(Progress.DONE, Progress.LEFT_GARBAGE, Progress.UNFINISHED);

  public static FsResponse decode(Bytes encoded) {
    XdrReader in = new XdrReader(encoded);
    return new FsResponse(
        BY_CODE.get(in.unsignedUpTo(BY_CODE.size() - 1)), in.rest().toBytes());
  }

  Bytes encode() {
    return new XdrWriter().int32(BY_CODE.indexOf(progress)).toBytes().concat(result);
  }
}
