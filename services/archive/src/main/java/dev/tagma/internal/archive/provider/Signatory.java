package dev.tagma.internal.archive.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Dates and signs a provider's statements. Thread-safe.
 *
 * <p>An owner can have a provider say that it lacks an object, and send it afterwards. If the
 * receipt were dated earlier, the two would convict an honest provider. So dates never go back,
 * whatever the clock does, and that of the last loss outlives a restart.
 */
public final class Signatory {
  static final String FILE = "last-loss";

  private static final Pattern FORMAT = Pattern.compile("TAGMA LAST LOSS 1 (\\d{1,18})\\s*");

  /** The file runs so far ahead, so that a run of losses does not sync it for each. */
  private static final long RESERVE_MILLIS = 1_000;

  private final Signatures.Signer signer;
  private final Clock clock;
  private final Path file;
  private long recorded;
  private long latest;

  /** Takes the provider's folder. */
  public Signatory(Path folder, Signatures.Signer signer, Clock clock) throws IOException {
    this.signer = signer;
    this.clock = clock;
    file = folder.resolve(FILE);
    if (Files.exists(file)) {
      Matcher text = FORMAT.matcher(Files.readString(file, ISO_8859_1));
      ConfigException.require(
          text.matches(),
          file
              + " is damaged, or of a later release. If no later one has run here, see that the clock is right, and delete it");
      recorded = Long.parseLong(text.group(1));
      latest = recorded;
    }
  }

  Statement sign(Statement.Subject subject, long expiry, Optional<Statement.Response> response)
      throws IOException {
    return Statement.sign(signer, subject, date(expiry == 0), expiry, response);
  }

  private synchronized long date(boolean isLoss) throws IOException {
    latest = Math.max(latest, clock.wallMillis());
    if (isLoss && latest > recorded) {
      long reserved = latest + RESERVE_MILLIS;
      Folders.replace(file, ("TAGMA LAST LOSS 1 " + reserved + "\n").getBytes(ISO_8859_1));
      recorded = reserved;
    }
    return latest;
  }
}
