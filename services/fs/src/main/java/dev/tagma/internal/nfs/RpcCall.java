package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.ByteSlice;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.net.InetAddress;
import java.security.MessageDigest;

/**
 * A decoded call message of ONC RPC (RFC 5531).
 *
 * @param xid the transaction id, which the client chooses and the reply repeats
 * @param machineName the host name in the client's credentials, which tells apart clients that
 *     share an IP address
 * @param arguments the procedure's arguments, which have not been decoded
 */
record RpcCall(
    int xid,
    int program,
    int version,
    int procedure,
    Bytes machineName,
    UnixUser user,
    ByteSlice arguments) {
  private static final int CALL = 0;
  private static final int AUTH_NONE = 0;
  private static final int AUTH_SYS = 1;
  private static final int MAX_AUTH_BYTES = 400;
  private static final int MAX_MACHINE_NAME_BYTES = 255;

  /**
   * Thrown when a call is rejected because of its RPC version or its credentials. It carries the
   * MSG_DENIED reply to send.
   */
  static final class DeniedException extends RuntimeException {
    final transient Bytes reply;

    private DeniedException(Bytes reply) {
      super(null, null, false, false);
      this.reply = reply;
    }
  }

  /**
   * Decodes an RPC record as a call. A call without credentials (AUTH_NONE) gets the user
   * {@code nobody}.
   *
   * @throws XdrException if the record is not a call
   * @throws DeniedException if the call has another RPC version, or credentials that are malformed
   *     or not supported
   */
  static RpcCall decode(Bytes record) {
    XdrReader in = new XdrReader(record);
    int xid = in.int32();
    XdrException.require(in.int32() == CALL, "it sent a message that is not a call");
    if (in.int32() != RpcReply.RPC_VERSION) {
      throw new DeniedException(RpcReply.wrongRpcVersion(xid));
    }
    int program = in.int32();
    int version = in.int32();
    int procedure = in.int32();
    int flavour = in.int32();
    try {
      XdrReader credentials = new XdrReader(in.opaqueSlice(MAX_AUTH_BYTES));
      in.int32();
      in.opaqueSlice(MAX_AUTH_BYTES); // AUTH_NONE and AUTH_SYS have no verifier.
      if (flavour == AUTH_NONE) {
        return new RpcCall(
            xid, program, version, procedure, Bytes.EMPTY, UnixUser.NOBODY, in.rest());
      }
      XdrException.require(flavour == AUTH_SYS, "the flavour is unknown");
      credentials.int32(); // The stamp is ignored: a retransmission may change it.
      return new RpcCall(
          xid,
          program,
          version,
          procedure,
          credentials.opaque(MAX_MACHINE_NAME_BYTES),
          UnixUser.read(credentials),
          in.rest());
    } catch (XdrException e) {
      throw new DeniedException(RpcReply.badCredentials(xid));
    }
  }

  /**
   * Returns the id that this call shares with its retransmissions. The digest covers the sender's
   * address and host name, the xid, the procedure, the uid and the arguments. It leaves out the
   * sender's port, which changes when the client reconnects.
   */
  CallId id(InetAddress sender) {
    XdrWriter header = new XdrWriter().opaque(Bytes.of(sender.getAddress())).opaque(machineName);
    header.int32(xid).int32(procedure).int32(user.uid());
    MessageDigest hash = Digest.sha256();
    hash.update(header.toBytes().asByteBuffer());
    hash.update(arguments.asByteBuffer());
    return new CallId(xid, Bytes.of(hash.digest(), 0, CallId.DIGEST_BYTES), false);
  }
}
