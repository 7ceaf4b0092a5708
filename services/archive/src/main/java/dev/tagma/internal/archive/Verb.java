package dev.tagma.internal.archive;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.net.FixedTransport;
import java.util.Map;
import java.util.stream.Stream;

/**
 * All that can be sent to a provider. A request is a number, a verb's code and its arguments. A
 * reply is that number, whether it was done, and then the result or the reason why not.
 */
public enum Verb {
  WRITE(1),
  READ(2),
  EXPIRY(3),
  EXTEND(4),
  CHALLENGE(5),
  SNAPSHOTS(6),
  OFFER(7);

  public static final int MAX_REASON_BYTES = 4096;

  private static final int PROTOCOL_VERSION = 1;

  public final int code;

  Verb(int code) {
    this.code = code;
  }

  public static Verb read(Decoder in) {
    int code = in.tag();
    return Stream.of(values())
        .filter(verb -> verb.code == code)
        .findFirst()
        .orElseThrow(() -> Decoder.unknown("request", code));
  }

  /** Returns the terms of a connection among these keys, which a file lists. */
  public static FixedTransport.Terms terms(String file, Map<Principal, Digest> keys) {
    return new FixedTransport.Terms(
        file, "archive", PROTOCOL_VERSION, Digest.of(Bytes.EMPTY), keys);
  }
}
