package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.calls.NfsCall;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.ByteSlice;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/**
 * A command or query of the file system service: an NFS procedure, the user who calls it, and its
 * arguments.
 *
 * @param id the call's id for the duplicate request cache, which is present only for a command
 * @param arguments the procedure's arguments in XDR, as RFC 1813 encodes them
 */
public record FsRequest(
    NfsProcedure procedure, UnixUser user, Optional<CallId> id, ByteSlice arguments) {
  private static final int VERSION = 1;

  /**
   * Returns a command that deletes some garbage blocks, which removed or truncated files have left
   * behind.
   */
  public static FsRequest sweep() {
    return new FsRequest(
        NfsProcedure.SWEEP, UnixUser.NOBODY, Optional.of(CallId.NONE), ByteSlice.of(Bytes.EMPTY));
  }

  /**
   * Returns a <i>filler</i>: a command that always fails, and whose only effect is to evict the
   * oldest result from one bucket of the duplicate request cache. The gateway sends fillers before
   * a new call that looks the same as an earlier call, which would otherwise get the earlier result
   * and not run.
   *
   * @param inBucketOf a call whose bucket the filler is to use
   * @param digest a digest that no other call has, so that the filler is not taken for a
   *     retransmission
   */
  public static FsRequest filler(CallId inBucketOf, Bytes digest) {
    Bytes noHandleAndNoName =
        new XdrWriter().opaque(Bytes.EMPTY).opaque(Bytes.EMPTY).toBytes();
    return new FsRequest(
        NfsProcedure.REMOVE,
        UnixUser.NOBODY,
        Optional.of(new CallId(inBucketOf.xid(), digest, false)),
        ByteSlice.of(noHandleAndNoName));
  }

  static FsRequest decode(Bytes encoded) {
    XdrReader in = new XdrReader(encoded);
    XdrException.require(
        in.int32() == VERSION, "this is not a request of the file system, version " + VERSION);
    Optional<NfsProcedure> known = NfsProcedure.withCode(in.int32());
    XdrException.require(known.isPresent(), "the procedure is unknown");
    NfsProcedure procedure = known.orElseThrow();
    UnixUser user = UnixUser.read(in);
    Optional<CallId> id = procedure.isCommand() ? Optional.of(CallId.read(in)) : Optional.empty();
    return new FsRequest(procedure, user, id, in.rest());
  }

  public Bytes encode() {
    XdrWriter out = new XdrWriter().int32(VERSION).int32(procedure.code());
    user.writeTo(out);
    id.ifPresent(present -> present.writeTo(out));
    return out.fixed(arguments).toBytes();
  }

  /**
   * Returns a copy of this request that is marked as possibly held up by an outage. If the call has
   * run before, the duplicate request cache then answers it with that result however old it is,
   * instead of running it again.
   */
  public FsRequest asDelayed() {
    return new FsRequest(procedure, user, id.map(CallId::asDelayed), arguments);
  }

  /**
   * Returns about how large the request's result may be, in bytes.
   *
   * @throws XdrException if the arguments are malformed
   */
  public int resultBytes() {
    return decodeCall().resultBytes();
  }

  NfsCall decodeCall() {
    return procedure.readCall(new XdrReader(arguments));
  }
}
