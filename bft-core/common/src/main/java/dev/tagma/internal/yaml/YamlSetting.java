package dev.tagma.internal.yaml;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/** A value in a YAML file, with its key and its file and line for error messages. */
public final class YamlSetting {
  /** The content of a value: a scalar, a sequence or a mapping. */
  sealed interface Content {}

  record Scalar(String text) implements Content {}

  record Sequence(List<YamlSetting> items) implements Content {}

  record Mapping(List<YamlSetting> entries) implements Content {}

  private final String location;
  private final String name;
  private final Content content;

  YamlSetting(String location, String name, Content content) {
    this.location = location;
    this.name = name;
    this.content = content;
  }

  /** Reads this value as a mapping that may have only the given keys, each at most once. */
  public YamlSection section(String... keys) {
    Map<String, YamlSetting> found = new HashMap<>();
    for (YamlSetting entry : entries()) {
      String key;
      try {
        key = EnumNames.choose("key", List.of(keys), entry.name);
      } catch (ConfigException e) {
        throw new ConfigException(entry.location + ": " + e.getMessage(), e);
      }
      if (found.put(key, entry) != null) {
        throw entry.error("is given twice; remove one");
      }
    }
    return new YamlSection(this, found);
  }

  /**
   * Throws {@link ConfigException} unless the file's {@code format} is the supported one. This runs
   * before the keys are checked, because a file of another format may rightly have other keys.
   */
  void checkFormat(int supported) {
    for (YamlSetting entry : entries()) {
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

  public List<YamlSetting> items() {
    if (content instanceof Sequence sequence) {
      return sequence.items();
    }
    throw error("must be a list, with '- ' before each item");
  }

  /** Returns the items of a list that must have from 1 to {@code max} items. */
  public List<YamlSetting> items(int max) {
    if (items().isEmpty() || items().size() > max) {
      throw error("must list from 1 to " + max + " items");
    }
    return items();
  }

  public String text() {
    if (content instanceof Scalar scalar && !scalar.text().isBlank()) {
      return scalar.text().strip();
    }
    throw error("must have a single value");
  }

  /** Returns a single value as it is written, which may be empty or have spaces at its ends. */
  public String exactText() {
    if (content instanceof Scalar scalar) {
      return scalar.text();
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

  /**
   * Adds a value that was read from this setting to {@code used}, and throws
   * {@link ConfigException} if an earlier entry has already used it.
   */
  public void requireUnique(Object value, Set<Object> used) {
    if (!used.add(value)) {
      throw error("an earlier entry has the same value; each needs its own");
    }
  }

  public Bytes hexUpTo(int maxBytes) {
    int digits = text().length();
    if (digits % 2 != 0 || digits > 2 * maxBytes) {
      throw error("must be an even number of hexadecimal digits, and at most " + 2 * maxBytes);
    }
    return hex(digits / 2);
  }

  /**
   * Returns a YAML line with a key and bytes in hexadecimal, as {@link #hexUpTo} reads them.
   * Returns the empty string if there are no bytes.
   */
  public static String hexLine(String key, Bytes value) {
    return value.isEmpty()
        ? ""
        : key + ": \"" + HexFormat.of().formatHex(value.toByteArray()) + "\"\n";
  }

  /** Returns text as a YAML scalar, in quotes if it needs them. */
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
    return as(text -> EnumNames.choose(type, text));
  }

  /**
   * Converts this value's text. If the converter throws {@link ConfigException}, the file, line and
   * key are added to its message.
   */
  public <T> T as(Function<String, T> converter) {
    String text = text();
    try {
      return converter.apply(text);
    } catch (ConfigException e) {
      throw error(String.valueOf(e.getMessage()));
    }
  }

  public ConfigException error(String problem) {
    return new ConfigException(location + ": " + Text.printable(name) + ": " + problem);
  }

  private List<YamlSetting> entries() {
    if (content instanceof Mapping mapping) {
      return mapping.entries();
    }
    throw error("must hold lines of the form 'key: value'");
  }
}
