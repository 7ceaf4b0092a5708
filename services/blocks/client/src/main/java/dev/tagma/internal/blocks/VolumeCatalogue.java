package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/**
 * The names and sizes of a block store's volumes.
 *
 * @param sizes each volume's size in bytes, by name, in the order of {@code blocks.yaml}
 */
public record VolumeCatalogue(Map<String, Long> sizes, int blockBytes) {
  public List<String> names() {
    return List.copyOf(sizes.keySet());
  }

  /** Returns a volume's size, which is 0 if there is no such volume. */
  public long size(String volume) {
    return sizes.getOrDefault(volume, 0L);
  }

  /** Returns the number of blocks in a volume, counting a partial last block. */
  public long blockCount(String volume) {
    return (size(volume) + blockBytes - 1) / blockBytes;
  }

  public boolean contains(BlockId block) {
    return block.index() < blockCount(block.volume());
  }

  /**
   * Returns whether a range of bytes lies within a volume. Negative and very large arguments are
   * handled without overflow.
   */
  public boolean contains(String volume, long offset, long length) {
    return offset >= 0 && length >= 0 && offset <= size(volume) - length;
  }

  /**
   * Returns the name of the volume that a person has typed, ignoring case and surrounding spaces.
   *
   * @throws ConfigException if there is no such volume
   */
  public String find(String typed) {
    String name = typed.strip().toLowerCase(Locale.ROOT);
    ConfigException.require(
        sizes.containsKey(name),
        "there is no volume '" + Text.printable(typed) + "'; there are: "
            + Text.printable(String.join(", ", names())));
    return name;
  }

  /**
   * Returns a hash of all names and sizes, by which a server checks that a repair has covered the
   * same volumes that the server has.
   */
  public Digest digest() {
    Encoder out = new Encoder();
    new TreeMap<>(sizes).forEach((name, size) -> out.text(name).number(size));
    return Digest.of(out);
  }
}
