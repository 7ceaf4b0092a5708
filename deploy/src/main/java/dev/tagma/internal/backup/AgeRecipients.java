package dev.tagma.internal.backup;

import com.exceptionfactory.jagged.FileKey;
import com.exceptionfactory.jagged.RecipientStanzaWriter;
import com.exceptionfactory.jagged.framework.stream.StandardEncryptingChannelFactory;
import com.exceptionfactory.jagged.x25519.X25519RecipientStanzaWriterFactory;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.List;

/**
 * The public keys to which a backup file is encrypted, in the age v1 format with X25519. The secret
 * key of any one of them decrypts the file.
 */
public final class AgeRecipients {
  /** No recipients, so that the file is not encrypted. */
  public static final AgeRecipients NONE = new AgeRecipients(List.of());

  static final int MAX_KEYS = 64;

  private final List<RecipientStanzaWriter> keys;

  private AgeRecipients(List<RecipientStanzaWriter> keys) {
    this.keys = keys;
  }

  /**
   * Returns the recipients whose public keys were typed, or are listed in files.
   *
   * @throws ConfigException unless every key can be used, and every file has one
   */
  public static AgeRecipients read(List<String> typed, List<Path> files) {
    List<AgeKeyText> texts = new ArrayList<>();
    for (String key : typed) {
      texts.add(new AgeKeyText(key.strip(), "--recipient number " + (texts.size() + 1)));
    }
    files.forEach(file -> texts.addAll(AgeKeyText.readAll(file)));
    ConfigException.require(
        texts.size() <= MAX_KEYS, "a backup can have at most " + MAX_KEYS + " recipients");
    return new AgeRecipients(texts.stream().map(AgeRecipients::parse).toList());
  }

  boolean isEmpty() {
    return keys.isEmpty();
  }

  /**
   * Returns a stream that encrypts into {@code out}, or {@code out} itself if there are no
   * recipients. The encrypted file is complete only once the stream is closed.
   */
  OutputStream encryptTo(OutputStream out) throws IOException {
    try {
      return isEmpty()
          ? out
          : Channels.newOutputStream(new StandardEncryptingChannelFactory()
              .newEncryptingChannel(Channels.newChannel(out), keys));
    } catch (GeneralSecurityException e) {
      throw new IOException("the backup cannot be encrypted", e);
    }
  }

  private static RecipientStanzaWriter parse(AgeKeyText key) {
    ConfigException.require(
        !AgeKeyText.isSecret(key.text()),
        key.origin() + " is a secret key; give its public key, which 'age-keygen -y' prints");
    try {
      RecipientStanzaWriter recipient =
          X25519RecipientStanzaWriterFactory.newRecipientStanzaWriter(key.text());
      // A point of small order fails only when it is used, which would be after the whole fetch.
      recipient.getRecipientStanzas(new FileKey());
      return recipient;
    } catch (GeneralSecurityException | RuntimeException e) {
      throw new ConfigException(key.origin()
          + " is not an X25519 public key of age. Such a key has 62 characters and starts with"
          + " age1, as 'age-keygen' prints it. A file of keys is given with --recipients-file");
    }
  }
}
