package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.text.Text;

/**
 * The address of a block: a volume's name, and the block's index in that volume. The encoded ids of
 * one volume sort in the order of their indices, which lets a server list its blocks by a key scan.
 */
public record BlockId(String volume, long index) implements Encodable {
  private static final int MAX_NAME_BYTES = 64;

  public static BlockId read(Decoder in) {
    BlockId block = new BlockId(in.text(MAX_NAME_BYTES), in.fixed64());
    MalformedException.require(block.index >= 0, "a block's index is negative");
    return block;
  }

  public BlockId withIndex(long otherIndex) {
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
