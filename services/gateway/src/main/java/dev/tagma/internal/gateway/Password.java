package dev.tagma.internal.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.List;

/** The password that a gateway asks its peers for. */
public final class Password {
  private static final int MIN_BYTES = 16;
  private static final int MAX_BYTES = 512;

  private final byte[] secret;

  private Password(byte[] secret) {
    this.secret = secret;
  }

  /** Reads a file whose only non-blank line is the password. */
  public static Password read(Path file) {
    List<String> lines =
        SecretFile.read(file).lines().filter(line -> !line.isBlank()).toList();
    byte[] secret = lines.size() == 1 ? lines.get(0).strip().getBytes(UTF_8) : new byte[0];
    ConfigException.require(
        secret.length >= MIN_BYTES && secret.length <= MAX_BYTES,
        "%s must hold one line, a password of %s to %s bytes; 'openssl rand -hex 16' makes one"
            .formatted(file, MIN_BYTES, MAX_BYTES));
    return new Password(secret);
  }

  /**
   * Returns whether a guess is the password. {@link MessageDigest#isEqual} takes a time that
   * depends only on the length of the guess, so the timing reveals nothing about the password.
   */
  boolean matches(Bytes guess) {
    return MessageDigest.isEqual(guess.toByteArray(), secret);
  }
}
