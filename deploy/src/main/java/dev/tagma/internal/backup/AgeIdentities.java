package dev.tagma.internal.backup;

import com.exceptionfactory.jagged.DecryptingChannelFactory;
import com.exceptionfactory.jagged.RecipientStanzaReader;
import com.exceptionfactory.jagged.UnsupportedRecipientStanzaException;
import com.exceptionfactory.jagged.framework.armor.ArmoredDecryptingChannelFactory;
import com.exceptionfactory.jagged.framework.stream.StandardDecryptingChannelFactory;
import com.exceptionfactory.jagged.x25519.X25519RecipientStanzaReaderFactory;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.List;

/** The secret keys that may decrypt a backup file, which the age format calls identities. */
public final class AgeIdentities {
  /** No identities, so that only a file that is not encrypted can be read. */
  public static final AgeIdentities NONE = new AgeIdentities(List.of());

  /** How many bytes at the start of a file show whether it is encrypted. */
  static final int START_BYTES = 40;

  private static final String BINARY_START = "age-encryption.org/";
  private static final String ARMORED_START = "-----BEGIN AGE ENCRYPTED FILE-----";

  private final List<RecipientStanzaReader> keys;

  private AgeIdentities(List<RecipientStanzaReader> keys) {
    this.keys = keys;
  }

  /**
   * Reads files such as {@code age-keygen} writes.
   *
   * @throws ConfigException unless every key can be used, and every file has one
   */
  public static AgeIdentities read(List<Path> files) {
    List<AgeKeyText> texts =
        files.stream().flatMap(file -> AgeKeyText.readAll(file).stream()).toList();
    ConfigException.require(
        texts.size() <= AgeRecipients.MAX_KEYS,
        "at most " + AgeRecipients.MAX_KEYS + " identities can be given");
    return new AgeIdentities(texts.stream().map(AgeIdentities::parse).toList());
  }

  /** Returns whether a file that starts with this text is encrypted with age. */
  static boolean isEncrypted(String start) {
    return start.startsWith(BINARY_START) || start.startsWith(ARMORED_START);
  }

  /**
   * Returns a stream of an encrypted file's plaintext. The stream releases each chunk only once it
   * is authenticated, and fails if the file is cut short or has anything appended.
   *
   * @param start the text that the file starts with
   * @throws MalformedException if the age header is damaged
   */
  InputStream decrypt(Path file, String start, InputStream in) throws IOException {
    ConfigException.require(
        !keys.isEmpty(),
        file + " is encrypted with age; give the file of a recipient's secret key with --identity");
    DecryptingChannelFactory format = start.startsWith(ARMORED_START)
        ? new ArmoredDecryptingChannelFactory()
        : new StandardDecryptingChannelFactory();
    try {
      return Channels.newInputStream(format.newDecryptingChannel(Channels.newChannel(in), keys));
    } catch (UnsupportedRecipientStanzaException e) {
      throw new FatalException(
          file + " is not encrypted to any key that --identity gives, or its age header is"
              + " damaged; give the secret key of one of its recipients",
          e);
    } catch (GeneralSecurityException | RuntimeException e) {
      // The library throws unchecked exceptions on some headers that end early.
      throw new MalformedException("its age header is altered or incomplete");
    }
  }

  private static RecipientStanzaReader parse(AgeKeyText key) {
    ConfigException.require(
        !isEncrypted(key.text()),
        key.origin() + " starts an encrypted file. To use a key that has a passphrase, give"
            + " --identity <(age -d FILE)");
    try {
      return X25519RecipientStanzaReaderFactory.newRecipientStanzaReader(key.text());
    } catch (GeneralSecurityException | RuntimeException e) {
      // The cause is left out, because its message may quote the key.
      throw new ConfigException(key.origin()
          + " is not an X25519 secret key of age. Such a key has 74 characters and starts with"
          + " AGE-SECRET-KEY-1; give the file that 'age-keygen' wrote");
    }
  }
}
