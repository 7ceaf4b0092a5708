package dev.tagma.internal.yaml;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.util.Text;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/** A value in a YAML file, with the place where it stands. */
public final class Setting {
  /** What a value is made of. */
  sealed interface Content {}

  record Scalar(String text) implements Content {}

  record Sequence(List<Setting> items) implements Content {}

  record Mapping(List<Setting> entries) implements Content {}

  private final String place;
  private final String name;
  private final Content content;

  Setting(String place, String name, Content content) {
    this.place = place;
    this.name = name;
    this.content = content;
  }

  /** Reads this as a mapping that may have only the given keys, each once. */
  public Section section(String... keys) {
    Map<String, Setting> found = new HashMap<>();
    for (Setting entry : entries()) {
      String key;
      try {
        key = Spelling.choose("key", List.of(keys), entry.name);
      } catch (ConfigException e) {
        throw new ConfigException(entry.place + ": " + e.getMessage(), e);
      }
      if (found.put(key, entry) != null) {
        throw entry.error("is given twice; remove one");
      }
    }
    return new Section(this, found);
  }

  /**
   * Refuses a file of another format before its keys are judged, since they may be that format's.
   */
  void checkFormat(int supported) {
    for (Setting entry : entries()) {
      if (entry.name.equalsIgnoreCase("format")) {
        if (entry.number(0, Integer.MAX_VALUE) != supported) {
          throw entry.error(
              "this release reads format " + supported + "; use the release that wrote the file");
        }
        return;
      }
    }
    throw error("has no 'format'; add the line 'format: " + supported + "'");
  }

  public List<Setting> items() {
    if (content instanceof Sequence sequence) {
      return sequence.items();
    }
    throw error("must be a list, with '- ' before each item");
  }

  /** Returns the items of a list that must have from one to so many. */
  public List<Setting> items(int max) {
    if (items().isEmpty() || items().size() > max) {
      throw error("must list from 1 to " + max);
    }
    return items();
  }

  public String text() {
    if (content instanceof Scalar scalar && !scalar.text().isBlank()) {
      return scalar.text().strip();
    }
    throw error("must have a single value");
  }

  public long number(long min, long max) {
    String text = text();
    if (!text.matches("[0-9]{1,18}") || Long.parseLong(text) < min || Long.parseLong(text) > max) {
      throw error(
          "'%s' is not a whole number from %s to %s".formatted(Text.printable(text), min, max));
    }
    return Long.parseLong(text);
  }

  public int integer(int min, int max) {
    return (int) number(min, max);
  }

  public Bytes hex(int bytes) {
    String text = text();
    if (text.length() != 2 * bytes || !text.chars().allMatch(HexFormat::isHexDigit)) {
      throw error("must be " + 2 * bytes + " hexadecimal digits");
    }
    return Bytes.of(HexFormat.of().parseHex(text));
  }

  public Digest digest() {
    return Decoder.decode(hex(Digest.BYTES), Digest::read);
  }

  /** Refuses what this stands for if an earlier entry has claimed it. */
  public void claim(Object value, Set<Object> taken) {
    if (!taken.add(value)) {
      throw error("an earlier entry has the same; each needs its own");
    }
  }

  public Bytes hexUpTo(int maxBytes) {
    int digits = text().length();
    if (digits % 2 != 0 || digits > 2 * maxBytes) {
      throw error("must be an even number of hexadecimal digits, and at most " + 2 * maxBytes);
    }
    return hex(digits / 2);
  }

  /** Returns a line of a file that {@link #hexUpTo} reads, or none for no bytes. */
  public static String hexLine(String key, Bytes value) {
    return value.isEmpty()
        ? ""
        : key + ": \"" + HexFormat.of().formatHex(value.toByteArray()) + "\"\n";
  }

  /** Returns text as a value of a file, in quotes if it needs them. */
  public static String quote(String text) {
    return text.matches("[A-Za-z0-9./][A-Za-z0-9./_-]*")
        ? text
        : '"' + new String(JsonStringEncoder.getInstance().quoteAsString(text)) + '"';
  }

  public Path path() {
    try {
      return Path.of(text());
    } catch (InvalidPathException e) {
      throw error("is not a path");
    }
  }

  public <E extends Enum<E>> E choice(Class<E> type) {
    return as(text -> Spelling.choose(type, text));
  }

  /** Converts the text, and adds this place to a {@link ConfigException} that results. */
  public <T> T as(Function<String, T> converter) {
    String text = text();
    try {
      return converter.apply(text);
    } catch (ConfigException e) {
      throw error(String.valueOf(e.getMessage()));
    }
  }

  public ConfigException error(String problem) {
    return new ConfigException(place + ": " + Text.printable(name) + ": " + problem);
  }

  private List<Setting> entries() {
    if (content instanceof Mapping mapping) {
      return mapping.entries();
    }
    throw error("must hold lines of the form 'key: value'");
  }
}
