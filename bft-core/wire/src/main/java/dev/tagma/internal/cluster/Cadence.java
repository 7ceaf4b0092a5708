package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;

/** When a checkpoint is due: after so many slots, or so many bytes of batches and writes. */
public record Cadence(int slots, int bytes) implements Encodable {
  public static final Cadence DEFAULT = new Cadence(512, 16 << 20);
  public static final int MAX_SLOTS = 2048;
  public static final int MAX_BYTES = 1 << 30;

  private static final int INTERVALS_IN_WINDOW = 4;

  /** The largest window of any cluster, which bounds what a message may list. */
  public static final int MAX_WINDOW = INTERVALS_IN_WINDOW * MAX_SLOTS;

  public static Cadence read(Decoder in) {
    Cadence cadence = new Cadence(in.upTo(MAX_SLOTS), in.upTo(MAX_BYTES));
    MalformedException.require(cadence.slots > 0 && cadence.bytes > 0, "an interval is empty");
    return cadence;
  }

  /** Returns how many slots above its highest stable checkpoint a replica votes for. */
  public int window() {
    return INTERVALS_IN_WINDOW * slots;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(slots).number(bytes);
  }
}
