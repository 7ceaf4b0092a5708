package dev.tagma.internal.message;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.crypto.Signatures;
import java.util.List;
import java.util.function.Function;

/**
 * One or more consecutive operations of one session, under one signature of their client. It is the
 * REQUEST of section 4.2 of the PBFT paper (Castro and Liskov, 2002), which holds only one
 * operation.
 *
 * <p>The operations stay encoded until they are executed, so an envelope takes no more memory than
 * it took on the wire.
 */
public final class Envelope implements Encodable {
  /**
   * The client and session that an envelope belongs to, and its place in that session.
   *
   * @param first the number in the session of the envelope's first operation. Operation 0 opens the
   *     session
   * @param acknowledged the client has the results of all operations with numbers below this one,
   *     so replicas may drop their cached replies
   * @param commitHint whether the client expects the fast path to fail, so that replicas should
   *     start the slow path without being asked. See the commit optimisation in section 4.4.1 of
   *     Kotla's xBFT (2008)
   * @param mayCollect whether the client accepts a {@link ToClient.Collected} from the primary in
   *     place of a reply from each replica
   */
  public record Header(
      ClientId client,
      SessionId session,
      long first,
      long acknowledged,
      boolean commitHint,
      boolean mayCollect)
      implements Encodable {
    private static final int COMMIT_HINT = 1;
    private static final int MAY_COLLECT = 2;

    public Header(
        ClientId client, SessionId session, long first, long acknowledged, boolean commitHint) {
      this(client, session, first, acknowledged, commitHint, false);
    }

    public Header(ClientId client, SessionId session, long first, long acknowledged) {
      this(client, session, first, acknowledged, false);
    }

    static Header read(Decoder in) {
      ClientId client = ClientId.read(in);
      SessionId session = SessionId.read(in);
      long first = in.number();
      long acknowledged = in.number();
      require(acknowledged <= first, "an envelope acknowledges itself");
      int flags = in.upTo(COMMIT_HINT | MAY_COLLECT);
      return new Header(
          client,
          session,
          first,
          acknowledged,
          (flags & COMMIT_HINT) != 0,
          (flags & MAY_COLLECT) != 0);
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(client).value(session).number(first).number(acknowledged);
      out.number((commitHint ? COMMIT_HINT : 0) | (mayCollect ? MAY_COLLECT : 0));
    }
  }

  /**
   * The largest body. It leaves room for the signature, and 5 bytes for the body's length prefix.
   */
  private static final int MAX_BODY = Limits.ENVELOPE_BYTES - Signatures.SIGNATURE_BYTES - 5;

  private final Header header;
  private final byte[] body;
  private final Digest digest;
  private final Bytes signature;

  private Envelope(Header header, byte[] body, Function<Digest, Bytes> signature) {
    this.header = header;
    this.body = body;
    this.digest = Digest.of(body);
    this.signature = signature.apply(digest);
  }

  public static Envelope sign(Header header, List<Operation> operations, Keyring keyring) {
    byte[] body = new Encoder().value(header).list(operations).toArray();
    return new Envelope(header, body, digest -> keyring.sign(SignatureDomain.ENVELOPE, digest));
  }

  /**
   * Reads an envelope and checks that it is well formed. {@link #authenticate} checks its
   * signature.
   */
  public static Envelope read(Decoder in) {
    byte[] body = in.array(MAX_BODY);
    Bytes signature = in.raw(Signatures.SIGNATURE_BYTES);
    Decoder fields = new Decoder(body);
    Header header = Header.read(fields);
    int count = fields.upTo(Limits.ENVELOPE_OPERATIONS);
    require(count > 0, "an envelope is empty");
    for (int i = 0; i < count; i++) {
      Operation.skip(fields);
    }
    fields.requireEnd();
    return new Envelope(header, body, unused -> signature);
  }

  /**
   * Throws {@code MalformedException} unless the client that the header names has signed this
   * envelope.
   */
  public void authenticate(Keyring keyring) {
    require(
        keyring.verify(header.client(), SignatureDomain.ENVELOPE, digest, signature),
        "an envelope is badly signed");
  }

  public Header header() {
    return header;
  }

  /** Returns the hash of the header and the operations. It does not cover the signature. */
  public Digest digest() {
    return digest;
  }

  public Bytes signature() {
    return signature;
  }

  /**
   * Returns how many bytes this envelope counts for in a batch's size limit. That is at least the
   * length of its encoding.
   */
  public int size() {
    return body.length + Limits.ENVELOPE_BYTES - MAX_BODY;
  }

  /** Returns the number of operations in this envelope. */
  public int count() {
    Decoder in = new Decoder(body);
    Header.read(in);
    return in.upTo(Limits.ENVELOPE_OPERATIONS);
  }

  public List<Operation> operations() {
    Decoder in = new Decoder(body);
    Header.read(in);
    return in.list(Limits.ENVELOPE_OPERATIONS, Operation::read);
  }

  @Override
  public void writeTo(Encoder out) {
    out.bytes(body).raw(signature);
  }
}
