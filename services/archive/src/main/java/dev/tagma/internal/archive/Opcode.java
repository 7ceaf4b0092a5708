package dev.tagma.internal.archive;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.net.FixedTransport;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The kinds of request in a Tagma provider's protocol, one for each call of {@link Provider}. A
 * request holds a request id, an opcode and the arguments. A reply holds the same id, a flag for
 * success, and then the result or the reason for the failure.
 */
public enum Opcode {
  WRITE(1),
  READ(2),
  EXPIRY(3),
  EXTEND(4),
  CHALLENGE(5),
  SNAPSHOTS(6),
  CAPACITY(7);

  public static final int MAX_REASON_BYTES = 4096;

  private static final int PROTOCOL_VERSION = 1;

  public final int code;

  Opcode(int code) {
    this.code = code;
  }

  public static Opcode read(Decoder in) {
    int code = in.tag();
    return Stream.of(values())
        .filter(opcode -> opcode.code == code)
        .findFirst()
        .orElseThrow(() -> Decoder.unknownTag("request", code));
  }

  /**
   * Returns what an owner and a provider must agree on in order to connect.
   *
   * @param file the name of the file that lists the keys, for error messages
   * @param keys the hash of each side's TLS key
   */
  public static FixedTransport.SharedConfig sharedConfig(String file, Map<Principal, Digest> keys) {
    return new FixedTransport.SharedConfig(
        file, "archive", PROTOCOL_VERSION, Digest.of(Bytes.EMPTY), keys);
  }
}
