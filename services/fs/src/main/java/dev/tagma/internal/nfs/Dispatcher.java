package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.CallId;
import dev.tagma.internal.fs.Procedure;
import dev.tagma.internal.fs.Request;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrWriter;
import java.net.InetAddress;
import java.util.Optional;

/** Decides who answers a call of the programs NFS and MOUNT. */
final class Dispatcher {
  private static final int NFS = 100_003;
  private static final int MOUNT = 100_005;
  private static final int VERSION = 3;

  private static final int NULL = 0;
  private static final int MNT = 1;
  private static final int DUMP = 2;
  private static final int UMNT = 3;
  private static final int UMNTALL = 4;
  private static final int EXPORT = 5;

  /** No list of mounts is kept. */
  private static final Bytes NO_MOUNTS = new XdrWriter().bool(false).toBytes();

  /** The root, for any client. */
  private static final Bytes EXPORTS =
      new XdrWriter().bool(true).opaque(Bytes.utf8("/")).bool(false).bool(false).toBytes();

  /** What becomes of a call. */
  sealed interface Route {}

  /** The gateway has the reply. */
  record Answered(Bytes reply) implements Route {}

  /** The cluster has the result, of up to about so many bytes. */
  record Forwarded(int xid, Request request, int resultBytes) implements Route {}

  private Dispatcher() {}

  /**
   * Routes a record.
   *
   * @throws XdrException if it is no call, and so can get no reply
   */
  static Route route(Bytes record, InetAddress sender) {
    RpcCall call;
    try {
      call = RpcCall.decode(record);
    } catch (RpcCall.Denied e) {
      return new Answered(e.reply);
    }
    int xid = call.xid();
    if (call.program() != NFS && call.program() != MOUNT) {
      return new Answered(RpcReply.unknownProgram(xid));
    }
    if (call.version() != VERSION) {
      return new Answered(RpcReply.wrongVersion(xid, VERSION));
    }
    if (call.program() == NFS && call.procedure() != NULL) {
      return Procedure.ofNfs(call.procedure())
          .map(procedure -> forward(call, procedure, sender))
          .orElseGet(() -> new Answered(RpcReply.unknownProcedure(xid)));
    }
    return switch (call.procedure()) {
      case NULL, UMNT, UMNTALL -> new Answered(RpcReply.success(xid, Bytes.EMPTY));
      case MNT -> forward(call, Procedure.MOUNT, sender);
      case DUMP -> new Answered(RpcReply.success(xid, NO_MOUNTS));
      case EXPORT -> new Answered(RpcReply.success(xid, EXPORTS));
      default -> new Answered(RpcReply.unknownProcedure(xid));
    };
  }

  private static Route forward(RpcCall call, Procedure procedure, InetAddress sender) {
    Optional<CallId> id = procedure.changes() ? Optional.of(call.id(sender)) : Optional.empty();
    Request request = new Request(procedure, call.user(), id, call.arguments());
    try {
      return new Forwarded(call.xid(), request, request.resultBytes());
    } catch (XdrException e) {
      return new Answered(RpcReply.garbageArguments(call.xid()));
    }
  }
}
