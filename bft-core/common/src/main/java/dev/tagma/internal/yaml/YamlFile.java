package dev.tagma.internal.yaml;

import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.dataformat.yaml.YAMLFactory;
import com.fasterxml.jackson.dataformat.yaml.YAMLParser;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * The parser of a YAML file into {@link YamlSetting}s. Every scalar stays text, so YAML's implicit
 * types ({@code null}, {@code no}, {@code 1e3}) never change a value.
 */
public final class YamlFile {
  private static final int MAX_DEPTH = 16;

  private final Path file;
  private final YAMLParser parser;

  private YamlFile(Path file, YAMLParser parser) {
    this.file = file;
    this.parser = parser;
  }

  /**
   * Reads a file whose setting {@code format} must have the given value, and which may have no
   * other top-level keys than the given ones.
   */
  public static YamlSection read(Path file, int format, String... keys) {
    return parse(file, TextFile.read(file), format, keys);
  }

  /** Does what {@link #read} does, on the text of a file. */
  public static YamlSection parse(Path file, String text, int format, String... keys) {
    try (YAMLParser parser = new YAMLFactory().createParser(text)) {
      YamlSetting root = new YamlFile(file, parser).document();
      root.checkFormat(format);
      return root.section(
          Stream.concat(Stream.of("format"), Stream.of(keys)).toArray(String[]::new));
    } catch (JsonProcessingException e) {
      JsonLocation at = e.getLocation();
      String location = at == null ? file.toString() : file + ":" + at.getLineNr();
      throw new ConfigException(
          location + ": not valid YAML: " + e.getOriginalMessage().strip(), e);
    } catch (IOException e) {
      throw ConfigException.unreadable(file, e);
    }
  }

  /**
   * Throws {@link ConfigException} if a folder lacks its settings file. The message names the
   * command that creates such a folder.
   *
   * @param whose the folder's owner in the possessive, such as "a replica's"
   * @param command the {@code tagma} subcommand that creates the folder
   * @param example the name that the command gives the folder
   */
  public static void requireExists(Path file, String whose, String command, String example) {
    ConfigException.require(
        Files.exists(file),
        "%s is not %s folder: it has no %s. 'tagma %s DIR' makes one as DIR/%s"
            .formatted(file.resolveSibling(""), whose, file.getFileName(), command, example));
  }

  private YamlSetting document() throws IOException {
    if (parser.nextToken() == null) {
      throw new ConfigException(file + " is empty");
    }
    YamlSetting root = new YamlSetting(location(), "the file", content("the file", 0));
    if (parser.nextToken() != null) {
      throw new ConfigException(
          location() + ": a second document begins; the file may have only one");
    }
    return root;
  }

  private YamlSetting.Content content(String name, int depth) throws IOException {
    if (depth > MAX_DEPTH) {
      throw new ConfigException(
          location() + ": values are nested more than " + MAX_DEPTH + " deep");
    }
    if (parser.isCurrentAlias()) {
      throw new ConfigException(location() + ": aliases are not supported; write the value out");
    }
    List<YamlSetting> parts = new ArrayList<>();
    if (parser.hasToken(JsonToken.START_OBJECT)) {
      while (parser.nextToken() == JsonToken.FIELD_NAME) {
        String location = location();
        String key = parser.currentName();
        parser.nextToken();
        parts.add(new YamlSetting(location, key, content(key, depth + 1)));
      }
      return new YamlSetting.Mapping(parts);
    }
    if (parser.hasToken(JsonToken.START_ARRAY)) {
      while (parser.nextToken() != JsonToken.END_ARRAY) {
        parts.add(new YamlSetting(location(), name, content(name, depth + 1)));
      }
      return new YamlSetting.Sequence(parts);
    }
    return new YamlSetting.Scalar(Objects.toString(parser.getText(), ""));
  }

  private String location() {
    return file + ":" + parser.currentTokenLocation().getLineNr();
  }
}
