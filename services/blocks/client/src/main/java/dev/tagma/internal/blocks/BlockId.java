package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.util.Text;

/** One block of a volume. Those of a volume sort as bytes in the order of their indices. */
public record BlockId(String volume, long index) implements Encodable {
  private static final int MAX_NAME_BYTES = 64;

  public static BlockId read(Decoder in) {
    BlockId block = new BlockId(in.text(MAX_NAME_BYTES), in.fixed64());
    MalformedException.require(block.index >= 0, "a block's index is negative");
    return block;
  }

  public BlockId at(long otherIndex) {
    return new BlockId(volume, otherIndex);
  }

  @Override
  public void writeTo(Encoder out) {
    out.text(volume).fixed64(index);
  }

  @Override
  public String toString() {
    return "block " + index + " of volume '" + Text.printable(volume) + "'";
  }
}
