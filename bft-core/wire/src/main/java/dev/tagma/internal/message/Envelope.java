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
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signatures;
import java.util.List;
import java.util.function.Function;

/**
 * Consecutive operations of one session, under one signature. The operations stay encoded until
 * they are executed, so an envelope takes as much memory as it took on the wire.
 */
public final class Envelope implements Encodable {
  /**
   * Whose operations these are, and where they stand.
   *
   * @param first the number of the first operation in its session. Number 0 opens the session
   * @param acknowledged the client has the results of all operations below this
   * @param commitHint the client expects no fast quorum, so replicas are to start the slow path
   *     unasked
   */
  public record Header(
      ClientId client, SessionId session, long first, long acknowledged, boolean commitHint)
      implements Encodable {
    public Header(ClientId client, SessionId session, long first, long acknowledged) {
      this(client, session, first, acknowledged, false);
    }

    static Header read(Decoder in) {
      Header header =
          new Header(ClientId.read(in), SessionId.read(in), in.number(), in.number(), in.flag());
      require(header.acknowledged <= header.first, "an envelope acknowledges itself");
      return header;
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(client).value(session).number(first).number(acknowledged).flag(commitHint);
    }
  }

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
    return new Envelope(header, body, digest -> keyring.sign(Purpose.ENVELOPE, digest));
  }

  /** Reads an envelope and checks its form, but not its signature. */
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
    fields.end();
    return new Envelope(header, body, unused -> signature);
  }

  /** Throws unless the client that the header names signed this. */
  public void authenticate(Keyring keyring) {
    require(
        keyring.verify(header.client(), Purpose.ENVELOPE, digest, signature),
        "an envelope is badly signed");
  }

  public Header header() {
    return header;
  }

  /** Returns the hash of all but the signature. */
  public Digest digest() {
    return digest;
  }

  public Bytes signature() {
    return signature;
  }

  /** Returns what this counts for in a batch, which is no less than its encoding. */
  public int size() {
    return body.length + Limits.ENVELOPE_BYTES - MAX_BODY;
  }

  /** Returns how many operations it has. */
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
