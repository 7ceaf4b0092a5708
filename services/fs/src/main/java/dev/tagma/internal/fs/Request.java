package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.Span;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/**
 * A command or a query of the service.
 *
 * @param id present if the procedure makes changes
 * @param arguments as RFC 1813 encodes them
 */
public record Request(Procedure procedure, User user, Optional<CallId> id, Span arguments) {
  private static final int VERSION = 1;

  /** Returns a command that deletes some of the blocks that belong to no file. */
  public static Request sweep() {
    return new Request(
        Procedure.SWEEP, User.NOBODY, Optional.of(CallId.NONE), Span.of(Bytes.EMPTY));
  }

  /**
   * Returns a command that is refused, and so only pushes the oldest result out of a call's place.
   *
   * @param digest that of no other call
   */
  public static Request filler(CallId beside, Bytes digest) {
    Bytes noHandleAndNoName =
        new XdrWriter().opaque(Bytes.EMPTY).opaque(Bytes.EMPTY).toBytes();
    return new Request(
        Procedure.REMOVE,
        User.NOBODY,
        Optional.of(new CallId(beside.xid(), digest, false)),
        Span.of(noHandleAndNoName));
  }

  static Request decode(Bytes encoded) {
    XdrReader in = new XdrReader(encoded);
    XdrException.require(
        in.int32() == VERSION, "this is not a request of the file system, version " + VERSION);
    Optional<Procedure> known = Procedure.withCode(in.int32());
    XdrException.require(known.isPresent(), "the procedure is unknown");
    Procedure procedure = known.orElseThrow();
    User user = User.read(in);
    Optional<CallId> id = procedure.changes() ? Optional.of(CallId.read(in)) : Optional.empty();
    return new Request(procedure, user, id, in.rest());
  }

  public Bytes encode() {
    XdrWriter out = new XdrWriter().int32(VERSION).int32(procedure.code());
    user.writeTo(out);
    id.ifPresent(present -> present.writeTo(out));
    return out.fixed(arguments).toBytes();
  }

  /** Returns the same, marked as held up by an outage. */
  public Request delayed() {
    return new Request(procedure, user, id.map(CallId::delayed), arguments);
  }

  /**
   * Returns about how large its result may be.
   *
   * @throws XdrException if the arguments are malformed
   */
  public int resultBytes() {
    return call().resultBytes();
  }

  Call call() {
    return procedure.readCall(new XdrReader(arguments));
  }
}
