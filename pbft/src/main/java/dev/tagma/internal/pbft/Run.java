package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.function.LongFunction;
import java.util.function.ObjLongConsumer;
import java.util.stream.LongStream;

/** The batches of the slots that follow one. Unlike a trail, it speaks of each slot by itself. */
public record Run(long start, List<Digest> batches) implements Encodable {
  public static final Run NONE = new Run(0, List.of());

  static Run read(Decoder in) {
    return new Run(in.number(), in.list(Cadence.MAX_WINDOW, Digest::read));
  }

  /** Returns the slots above one and up to another, which are none if that is no higher. */
  public static Run of(long start, long end, LongFunction<Digest> batchAt) {
    return new Run(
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

  public void forEach(ObjLongConsumer<Digest> action) {
    for (long slot = start + 1; slot <= end(); slot++) {
      action.accept(batchAt(slot), slot);
    }
  }
}
