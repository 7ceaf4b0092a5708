package dev.tagma.internal.minbft;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Position;

/** A header in a replica's stream. A vote covers the whole history up to its slot. */
sealed interface Vote extends Encodable {
  int PREPARE = 1;
  int COMMIT = 2;

  Position position();

  static Vote read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case PREPARE -> new Prepare(Position.read(in), Digest.read(in));
      case COMMIT -> new Commit(Position.read(in));
      default -> throw Decoder.unknown("vote", tag);
    };
  }

  /** The primary's vote, which also names the slot's batch. */
  record Prepare(Position position, Digest batch) implements Vote {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PREPARE).value(position).value(batch);
    }
  }

  /** Anyone's vote. */
  record Commit(Position position) implements Vote {
    @Override
    public void writeTo(Encoder out) {
      out.tag(COMMIT).value(position);
    }
  }
}
