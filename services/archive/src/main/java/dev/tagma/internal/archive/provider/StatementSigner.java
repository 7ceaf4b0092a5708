package dev.tagma.internal.archive.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The signer of a provider's statements, which also dates them. Thread-safe.
 *
 * <p>An owner can have a provider admit that it lacks an object, and send the object afterwards. If
 * the receipt were dated before the admission, the two would form a proof of misbehaviour against
 * an honest provider. So no statement is dated before an earlier admission, whatever the wall clock
 * does: dates never decrease while the provider runs, and the date of the last admission is saved
 * across restarts.
 */
public final class StatementSigner {
  static final String FILE = "last-loss";

  private static final Pattern FORMAT = Pattern.compile("TAGMA LAST LOSS 1 (\\d{1,18})\\s*");

  /**
   * How far the saved date is ahead of the admission of loss that caused it, so that a burst of
   * admissions does not sync the file for each.
   */
  private static final long RESERVE_MILLIS = 1_000;

  private final Signatures.Signer signer;
  private final Clock clock;
  private final Path file;
  /** The date in the file. No admission of loss has been dated later. */
  private long savedMillis;
  /** The earliest date that the next statement may have. */
  private long lastDateMillis;

  /**
   * Creates a signer that saves the date of its last admission of loss in the provider's folder.
   */
  public StatementSigner(Path folder, Signatures.Signer signer, Clock clock) throws IOException {
    this.signer = signer;
    this.clock = clock;
    file = folder.resolve(FILE);
    if (Files.exists(file)) {
      Matcher text = FORMAT.matcher(Files.readString(file, ISO_8859_1));
      ConfigException.require(
          text.matches(),
          file
              + " is damaged, or of a later release. If no later one has run here, see that the clock is right, and delete it");
      savedMillis = Long.parseLong(text.group(1));
      lastDateMillis = savedMillis;
    }
  }

  ProviderStatement sign(
      ProviderStatement.Subject subject,
      long expiry,
      Optional<ProviderStatement.ChallengeResponse> response)
      throws IOException {
    return ProviderStatement.sign(signer, subject, nextDateMillis(expiry == 0), expiry, response);
  }

  private synchronized long nextDateMillis(boolean isLoss) throws IOException {
    lastDateMillis = Math.max(lastDateMillis, clock.wallMillis());
    if (isLoss && lastDateMillis > savedMillis) {
      long reserved = lastDateMillis + RESERVE_MILLIS;
      Folders.replace(file, ("TAGMA LAST LOSS 1 " + reserved + "\n").getBytes(ISO_8859_1));
      savedMillis = reserved;
    }
    return lastDateMillis;
  }
}
