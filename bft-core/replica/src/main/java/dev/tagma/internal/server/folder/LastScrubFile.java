package dev.tagma.internal.server.folder;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.replica.env.LastScrubStore;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The file that holds the time at which the last scrub ended. If the file is lost, the only cost is
 * that the next scrub starts early.
 */
record LastScrubFile(Path file) implements LastScrubStore {
  private static final Logger LOG = LoggerFactory.getLogger(LastScrubFile.class);
  private static final int FORMAT = 1;
  private static final int BYTES = 1 + Long.BYTES;

  @Override
  public long lastPass() {
    try (InputStream in = Files.newInputStream(file)) {
      return Decoder.decode(
          in.readNBytes(BYTES + 1), content -> content.tagged(FORMAT, Decoder::fixed64));
    } catch (IOException | MalformedException e) {
      return 0;
    }
  }

  @Override
  public void record(long wallMillis) {
    try {
      Folders.replace(file, new Encoder().tag(FORMAT).fixed64(wallMillis).toArray());
    } catch (IOException e) {
      LOG.warn("{} cannot be written, so the next start scrubs again: {}", file, Text.reason(e));
    }
  }
}
