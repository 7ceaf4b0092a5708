package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.fs.CallId;
import dev.tagma.internal.fs.User;
import dev.tagma.internal.xdr.Span;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.net.InetAddress;
import java.security.MessageDigest;

/**
 * A call of ONC RPC.
 *
 * @param machine what the client calls itself, which tells apart those that share an address
 */
record RpcCall(
    int xid, int program, int version, int procedure, Bytes machine, User user, Span arguments) {
  private static final int CALL = 0;
  private static final int AUTH_NONE = 0;
  private static final int AUTH_SYS = 1;
  private static final int AUTH_BYTES = 400;
  private static final int MACHINE_BYTES = 255;

  /** A call gets this reply without being looked at further. */
  static final class Denied extends RuntimeException {
    final transient Bytes reply;

    private Denied(Bytes reply) {
      super(null, null, false, false);
      this.reply = reply;
    }
  }

  /**
   * Reads a record.
   *
   * @throws XdrException if it is no call
   * @throws Denied if it has another version of RPC, or credentials that cannot be used
   */
  static RpcCall decode(Bytes record) {
    XdrReader in = new XdrReader(record);
    int xid = in.int32();
    XdrException.require(in.int32() == CALL, "it sent a message that is not a call");
    if (in.int32() != RpcReply.RPC_VERSION) {
      throw new Denied(RpcReply.wrongRpcVersion(xid));
    }
    int program = in.int32();
    int version = in.int32();
    int procedure = in.int32();
    int flavour = in.int32();
    try {
      XdrReader credentials = new XdrReader(in.span(AUTH_BYTES));
      in.int32();
      in.span(AUTH_BYTES); // Neither flavour has a verifier.
      if (flavour == AUTH_NONE) {
        return new RpcCall(xid, program, version, procedure, Bytes.EMPTY, User.NOBODY, in.rest());
      }
      XdrException.require(flavour == AUTH_SYS, "the flavour is unknown");
      credentials.int32(); // The stamp may differ in a retransmission.
      return new RpcCall(
          xid,
          program,
          version,
          procedure,
          credentials.opaque(MACHINE_BYTES),
          User.read(credentials),
          in.rest());
    } catch (XdrException e) {
      throw new Denied(RpcReply.badCredentials(xid));
    }
  }

  /**
   * Returns what its retransmissions share. That leaves out the port, which a new connection
   * changes.
   */
  CallId id(InetAddress sender) {
    XdrWriter header = new XdrWriter().opaque(Bytes.of(sender.getAddress())).opaque(machine);
    header.int32(xid).int32(procedure).int32(user.uid());
    MessageDigest hash = Digest.sha256();
    hash.update(header.toBytes().asByteBuffer());
    hash.update(arguments.asByteBuffer());
    return new CallId(xid, Bytes.of(hash.digest(), 0, CallId.DIGEST_BYTES), false);
  }
}
