package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.FsRequest;
import dev.tagma.internal.fs.NfsProcedure;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrWriter;
import java.net.InetAddress;
import java.util.Optional;

/**
 * Decides how each RPC call to the programs NFS and MOUNT (RFC 1813) is answered. The gateway
 * itself answers NULL, the MOUNT procedures DUMP, UMNT, UMNTALL and EXPORT, and invalid calls. MNT
 * and all other NFS procedures go to the cluster.
 */
final class RpcDispatcher {
  private static final int NFS = 100_003;
  private static final int MOUNT = 100_005;
  private static final int VERSION = 3;

  private static final int NULL = 0;
  private static final int MNT = 1;
  private static final int DUMP = 2;
  private static final int UMNT = 3;
  private static final int UMNTALL = 4;
  private static final int EXPORT = 5;

  /**
   * The result of DUMP: an empty list, because the gateway does not record who has mounted the file
   * system.
   */
  private static final Bytes NO_MOUNTS = new XdrWriter().bool(false).toBytes();

  /**
   * The result of EXPORT: the single export "/", which is not restricted to any group of clients.
   */
  private static final Bytes EXPORTS =
      new XdrWriter().bool(true).opaque(Bytes.utf8("/")).bool(false).bool(false).toBytes();

  /** How a call is to be answered: by the gateway itself, or by the cluster. */
  sealed interface Route {}

  /** A call that the gateway answers itself, with this encoded RPC reply. */
  record Answered(Bytes reply) implements Route {}

  /**
   * A call that must be sent to the cluster.
   *
   * @param resultBytes about how large its result may be
   */
  record Forwarded(int xid, FsRequest request, int resultBytes) implements Route {}

  private RpcDispatcher() {}

  /**
   * Decodes an RPC record, and decides how its call is answered.
   *
   * @throws XdrException if the record is not an RPC call, so that no reply is possible
   */
  static Route route(Bytes record, InetAddress sender) {
    RpcCall call;
    try {
      call = RpcCall.decode(record);
    } catch (RpcCall.DeniedException e) {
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
      return NfsProcedure.ofNfs(call.procedure())
          .map(procedure -> forward(call, procedure, sender))
          .orElseGet(() -> new Answered(RpcReply.unknownProcedure(xid)));
    }
    return switch (call.procedure()) {
      case NULL, UMNT, UMNTALL -> new Answered(RpcReply.success(xid, Bytes.EMPTY));
      case MNT -> forward(call, NfsProcedure.MOUNT, sender);
      case DUMP -> new Answered(RpcReply.success(xid, NO_MOUNTS));
      case EXPORT -> new Answered(RpcReply.success(xid, EXPORTS));
      default -> new Answered(RpcReply.unknownProcedure(xid));
    };
  }

  private static Route forward(RpcCall call, NfsProcedure procedure, InetAddress sender) {
    Optional<CallId> id = procedure.isCommand() ? Optional.of(call.id(sender)) : Optional.empty();
    FsRequest request = new FsRequest(procedure, call.user(), id, call.arguments());
    try {
      return new Forwarded(call.xid(), request, request.resultBytes());
    } catch (XdrException e) {
      return new Answered(RpcReply.garbageArguments(call.xid()));
    }
  }
}
