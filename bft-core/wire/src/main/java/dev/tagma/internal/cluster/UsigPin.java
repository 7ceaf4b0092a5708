package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * What a cluster pins of a replica's trusted counter.
 *
 * @param key what its UIs are checked against, in the back end's own format
 * @param millis how long it takes for each UI of a run. Like an address this is advice, which the
 *     replicas need not agree on
 */
public record UsigPin(UsigBackend backend, Bytes key, int millis) implements Encodable {
  public static final int MAX_KEY_BYTES = 1024;
  public static final int MAX_MILLIS = 10_000;

  @Override
  public void writeTo(Encoder out) {
    out.text(backend.name()).bytes(key);
  }
}
