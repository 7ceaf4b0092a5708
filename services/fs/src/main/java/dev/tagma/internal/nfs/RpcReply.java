package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrWriter;

/** Encodes the reply messages of ONC RPC (RFC 5531). */
final class RpcReply {
  static final int RPC_VERSION = 2;

  private static final int REPLY = 1;
  private static final int ACCEPTED = 0;
  private static final int DENIED = 1;

  private RpcReply() {}

  static Bytes success(int xid, Bytes result) {
    return accepted(xid, 0).toBytes().concat(result);
  }

  /** Returns the error PROG_UNAVAIL. */
  static Bytes unknownProgram(int xid) {
    return accepted(xid, 1).toBytes();
  }

  /**
   * Returns the error PROG_MISMATCH, which names the only version of the program that is served.
   */
  static Bytes wrongVersion(int xid, int served) {
    return accepted(xid, 2).int32(served).int32(served).toBytes();
  }

  /** Returns the error PROC_UNAVAIL. */
  static Bytes unknownProcedure(int xid) {
    return accepted(xid, 3).toBytes();
  }

  /** Returns the error GARBAGE_ARGS, for arguments that cannot be decoded. */
  static Bytes garbageArguments(int xid) {
    return accepted(xid, 4).toBytes();
  }

  /** Returns the rejection RPC_MISMATCH. */
  static Bytes wrongRpcVersion(int xid) {
    return start(xid, DENIED).int32(0).int32(RPC_VERSION).int32(RPC_VERSION).toBytes();
  }

  /** Returns the rejection AUTH_ERROR, with the reason AUTH_BADCRED. */
  static Bytes badCredentials(int xid) {
    return start(xid, DENIED).int32(1).int32(1).toBytes();
  }

  /** Starts a MSG_ACCEPTED reply, with an empty verifier and the given {@code accept_stat}. */
  private static XdrWriter accepted(int xid, int status) {
    return start(xid, ACCEPTED).int32(0).opaque(Bytes.EMPTY).int32(status);
  }

  private static XdrWriter start(int xid, int status) {
    return new XdrWriter().int32(xid).int32(REPLY).int32(status);
  }
}
