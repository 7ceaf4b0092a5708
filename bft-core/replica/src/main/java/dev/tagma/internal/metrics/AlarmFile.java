package dev.tagma.internal.metrics;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tagma.Bytes;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The proof that a trusted counter was cloned, in a text file that stays until an operator removes
 * it. Thread-safe.
 *
 * <pre>
 * format: 1
 * alarm: what was found
 * evidence: one message in Base64
 * evidence: the message that contradicts it
 * </pre>
 *
 * Each further alarm adds its own {@code alarm} and {@code evidence} lines.
 */
public final class AlarmFile {
  private static final Logger LOG = LoggerFactory.getLogger(AlarmFile.class);
  private static final String HEADER = "format: 1\n";
  private static final String ALARM = "alarm: ";

  /**
   * Once the file has this size, no more alarms are added, so that whoever holds the cloned counter
   * cannot fill the disk.
   */
  private static final int FULL_BYTES = 16 << 20;

  private final Path file;

  /**
   * The latest alarm that could not be written to the file. It is reported until the process ends.
   */
  private volatile Optional<String> unwritten = Optional.empty();

  public AlarmFile(Path file) {
    this.file = file;
  }

  /**
   * Adds an alarm with its evidence, unless the file already holds that alarm or is full, and
   * returns once the file is durable. If the file cannot be written, it logs an error and keeps the
   * alarm in memory.
   */
  synchronized void add(String alarm, List<Bytes> evidence) {
    String line = ALARM + alarm + "\n";
    try {
      if (Files.exists(file) && Files.size(file) >= FULL_BYTES) {
        return;
      }
      // ISO 8859-1 maps every byte to a character, so even a corrupt file is preserved exactly.
      String earlier = Files.exists(file) ? Files.readString(file, ISO_8859_1) : HEADER;
      if (!earlier.contains(line)) {
        StringBuilder text = new StringBuilder(earlier).append(line);
        for (Bytes message : evidence) {
          text.append(
              "evidence: " + Base64.getEncoder().encodeToString(message.toByteArray()) + "\n");
        }
        Folders.replace(file, text.toString().getBytes(ISO_8859_1));
      }
    } catch (IOException e) {
      unwritten = Optional.of(alarm + ". The evidence is only in the replica's output");
      LOG.error(
          "{} cannot be written: {}. Keep this output, which holds the evidence",
          file,
          Text.reason(e));
    }
  }

  /**
   * Returns the text of the first alarm, if there is any. A file that exists counts as an alarm
   * even if it cannot be read.
   */
  Optional<String> first() {
    if (!Files.exists(file)) {
      return unwritten;
    }
    String start;
    try (InputStream in = Files.newInputStream(file)) {
      start = new String(in.readNBytes(ToClient.Status.MAX_TEXT_BYTES), ISO_8859_1);
    } catch (IOException e) {
      start = "";
    }
    String alarm = start.startsWith(HEADER + ALARM)
        ? Text.printable(
            start.substring((HEADER + ALARM).length()).lines().findFirst().orElse(""))
        : "an alarm was recorded in a form that this release cannot read";
    return Optional.of(
        alarm + ". The evidence is in the file '" + file.getFileName() + "' in its data folder");
  }
}
