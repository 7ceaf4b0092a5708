package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * What a configuration pins of one replica's trusted counter.
 *
 * @param key the value against which the counter's USIG certificates are verified, in the back
 *     end's own format
 * @param millis how long the counter takes for each certificate when it makes many in a row. Like
 *     an address, this is a local hint that replicas need not agree on, so the encoding leaves it
 *     out
 */
public record UsigPin(UsigBackend backend, Bytes key, int millis) implements Encodable {
  public static final int MAX_KEY_BYTES = 1024;
  public static final int MAX_MILLIS = 10_000;

  @Override
  public void writeTo(Encoder out) {
    out.text(backend.name()).bytes(key);
  }
}
