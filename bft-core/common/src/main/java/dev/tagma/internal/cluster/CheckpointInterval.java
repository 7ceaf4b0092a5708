package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;

/**
 * How often replicas take a checkpoint: after a number of slots or a number of bytes, whichever
 * comes first. Section 4.4 of the PBFT paper (Castro and Liskov, 2002) calls this the checkpoint
 * period, and counts only slots.
 *
 * @param slots the most slots between two checkpoints
 * @param bytes how many bytes of batches and writes make the next checkpoint due. From execution
 *     version 2 on, the work of operations and the values that they delete count too
 */
public record CheckpointInterval(int slots, int bytes) implements Encodable {
  public static final CheckpointInterval DEFAULT = new CheckpointInterval(512, 16 << 20);
  public static final int MAX_SLOTS = 2048;
  public static final int MAX_BYTES = 1 << 30;

  private static final int INTERVALS_IN_WINDOW = 4;

  /**
   * The largest window that any cluster can have, in slots. Decoders use it to bound the lists in a
   * message.
   */
  public static final int MAX_WINDOW = INTERVALS_IN_WINDOW * MAX_SLOTS;

  public static CheckpointInterval read(Decoder in) {
    CheckpointInterval checkpointInterval =
        new CheckpointInterval(in.upTo(MAX_SLOTS), in.upTo(MAX_BYTES));
    MalformedException.require(
        checkpointInterval.slots > 0 && checkpointInterval.bytes > 0, "an interval is empty");
    return checkpointInterval;
  }

  /**
   * Returns the size of the window: how many slots above its latest stable checkpoint a replica may
   * vote on. It is {@code 4 * slots}, so 2,048 by default. This is the log size L of the PBFT
   * paper, section 4.4.
   */
  public int window() {
    return INTERVALS_IN_WINDOW * slots;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(slots).number(bytes);
  }
}
