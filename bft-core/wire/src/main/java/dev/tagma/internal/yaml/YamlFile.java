package dev.tagma.internal.yaml;

import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.dataformat.yaml.YAMLFactory;
import com.fasterxml.jackson.dataformat.yaml.YAMLParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * Parses a YAML file into {@link Setting}s. Every scalar stays text, so YAML's guesses at types
 * ({@code null}, {@code no}, {@code 1e3}) never change a value.
 */
public final class YamlFile {
  private static final int MAX_DEPTH = 16;

  private final Path file;
  private final YAMLParser parser;

  private YamlFile(Path file, YAMLParser parser) {
    this.file = file;
    this.parser = parser;
  }

  /** Reads a file that must say {@code format: <format>}, and may have only the given keys. */
  public static Section read(Path file, int format, String... keys) {
    try (YAMLParser parser = new YAMLFactory().createParser(TextFile.read(file))) {
      Setting root = new YamlFile(file, parser).document();
      root.checkFormat(format);
      return root.section(
          Stream.concat(Stream.of("format"), Stream.of(keys)).toArray(String[]::new));
    } catch (JsonProcessingException e) {
      JsonLocation at = e.getLocation();
      String place = at == null ? file.toString() : file + ":" + at.getLineNr();
      throw new ConfigException(
          place + ": not valid YAML: " + e.getOriginalMessage().strip(), e);
    } catch (IOException e) {
      throw ConfigException.unreadable(file, e);
    }
  }

  /** Refuses a folder that lacks its settings, and names the command that makes one. */
  public static void requireIn(Path file, String whose, String command, String example) {
    ConfigException.require(
        Files.exists(file),
        "%s is not %s folder: it has no %s. 'tagma %s DIR' makes one as DIR/%s"
            .formatted(file.resolveSibling(""), whose, file.getFileName(), command, example));
  }

  private Setting document() throws IOException {
    if (parser.nextToken() == null) {
      throw new ConfigException(file + " is empty");
    }
    Setting root = new Setting(place(), "the file", content("the file", 0));
    if (parser.nextToken() != null) {
      throw new ConfigException(place() + ": a second document begins; the file may have only one");
    }
    return root;
  }

  private Setting.Content content(String name, int depth) throws IOException {
    if (depth > MAX_DEPTH) {
      throw new ConfigException(place() + ": values are nested more than " + MAX_DEPTH + " deep");
    }
    if (parser.isCurrentAlias()) {
      throw new ConfigException(place() + ": aliases are not supported; write the value out");
    }
    List<Setting> parts = new ArrayList<>();
    if (parser.hasToken(JsonToken.START_OBJECT)) {
      while (parser.nextToken() == JsonToken.FIELD_NAME) {
        String place = place();
        String key = parser.currentName();
        parser.nextToken();
        parts.add(new Setting(place, key, content(key, depth + 1)));
      }
      return new Setting.Mapping(parts);
    }
    if (parser.hasToken(JsonToken.START_ARRAY)) {
      while (parser.nextToken() != JsonToken.END_ARRAY) {
        parts.add(new Setting(place(), name, content(name, depth + 1)));
      }
      return new Setting.Sequence(parts);
    }
    return new Setting.Scalar(Objects.toString(parser.getText(), ""));
  }

  private String place() {
    return file + ":" + parser.currentTokenLocation().getLineNr();
  }
}
