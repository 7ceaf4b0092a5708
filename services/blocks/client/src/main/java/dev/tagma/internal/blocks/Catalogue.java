package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/**
 * A store's volumes.
 *
 * @param sizes in bytes, by name, in the order of the configuration
 */
public record Catalogue(Map<String, Long> sizes, int blockBytes) {
  public List<String> names() {
    return List.copyOf(sizes.keySet());
  }

  /** Returns a volume's size, which is 0 if there is no such volume. */
  public long size(String volume) {
    return sizes.getOrDefault(volume, 0L);
  }

  public long blocks(String volume) {
    return (size(volume) + blockBytes - 1) / blockBytes;
  }

  public boolean holds(BlockId block) {
    return block.index() < blocks(block.volume());
  }

  /** Returns whether a range lies within a volume, whatever the two numbers are. */
  public boolean holds(String volume, long offset, long length) {
    return offset >= 0 && length >= 0 && offset <= size(volume) - length;
  }

  /**
   * Returns the name of the volume that a person means.
   *
   * @throws ConfigException if there is none
   */
  public String find(String typed) {
    String name = typed.strip().toLowerCase(Locale.ROOT);
    ConfigException.require(
        sizes.containsKey(name),
        "there is no volume '" + Text.printable(typed) + "'; there are: "
            + Text.printable(String.join(", ", names())));
    return name;
  }

  public Digest digest() {
    Encoder out = new Encoder();
    new TreeMap<>(sizes).forEach((name, size) -> out.text(name).number(size));
    return Digest.of(out);
  }
}
