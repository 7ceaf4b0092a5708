package dev.tagma.internal.compare.report;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;

/** The raw runs, from which all tables and the plot are made. They are kept as JSON. */
public record Results(Map<Row, Sitting> rows) {
  public static final Results NONE = new Results(Map.of());

  private static final ObjectMapper JSON = new ObjectMapper()
      .enable(DeserializationFeature.FAIL_ON_MISSING_CREATOR_PROPERTIES)
      .enable(DeserializationFeature.FAIL_ON_NULL_CREATOR_PROPERTIES);

  /**
   * The runs of one row. They were made together, so only they can be compared with each other.
   *
   * @param machine the cores, the file system and the JDK, in words
   * @param method the lengths and the number of the runs, in words
   */
  public record Sitting(
      String date, String machine, String method, Map<String, Series> contenders) {}

  /** Reads a file of runs. A missing file has none. */
  public static Results read(Path file) throws IOException {
    try {
      return Files.exists(file) ? JSON.readValue(file.toFile(), Results.class) : NONE;
    } catch (JacksonException e) {
      throw new ConfigException(
          file + " is not a file of runs; restore it or delete it. " + e.getOriginalMessage(), e);
    }
  }

  public void write(Path file) throws IOException {
    Folders.replace(file, JSON.writerWithDefaultPrettyPrinter().writeValueAsBytes(this));
  }

  /** Returns these results, with one row added or replaced. */
  public Results with(Row row, Sitting sitting) {
    Map<Row, Sitting> all = new EnumMap<>(Row.class);
    all.putAll(rows);
    all.put(row, sitting);
    return new Results(all);
  }

  Optional<Series> series(Row row, String contender) {
    return Optional.ofNullable(rows.get(row))
        .map(sitting -> sitting.contenders().get(contender));
  }
}
