package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.function.LongFunction;
import java.util.function.ObjLongConsumer;
import java.util.stream.LongStream;

/**
 * The digests of the batches in consecutive slots, from {@code start + 1} to {@link #end}. Unlike a
 * {@code HistorySegment}, it has no history hash, so it says nothing about the slots before it.
 */
public record BatchRange(long start, List<Digest> batches) implements Encodable {
  public static final BatchRange NONE = new BatchRange(0, List.of());

  static BatchRange read(Decoder in) {
    return new BatchRange(in.number(), in.list(CheckpointInterval.MAX_WINDOW, Digest::read));
  }

  /**
   * Returns the range of slots {@code start + 1} to {@code end}, which is empty if {@code end <=
   * start}.
   */
  public static BatchRange of(long start, long end, LongFunction<Digest> batchAt) {
    return new BatchRange(
        start, LongStream.rangeClosed(start + 1, end).mapToObj(batchAt).toList());
  }

  public long end() {
    return start + batches.size();
  }

  public Digest batchAt(long slot) {
    return batches.get(Math.toIntExact(slot - start - 1));
  }

  public boolean isEmpty() {
    return batches.isEmpty();
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(start).list(batches);
  }

  /** Calls an action with each batch and its slot, in slot order. */
  public void forEach(ObjLongConsumer<Digest> action) {
    for (long slot = start + 1; slot <= end(); slot++) {
      action.accept(batchAt(slot), slot);
    }
  }
}
