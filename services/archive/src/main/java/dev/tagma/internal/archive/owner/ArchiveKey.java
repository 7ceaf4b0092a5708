package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Hkdf;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.TlsKey;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.Optional;
import javax.crypto.Cipher;
import javax.crypto.Mac;
import javax.crypto.SecretKey;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * The owner's only secret, and the keys that HKDF derives from it: for TLS, for encryption, for
 * chunk ids and for chunk boundaries. Thread-safe.
 */
public final class ArchiveKey {
  public static final String FILE = "archive.key";

  /**
   * The length of AES-GCM's authentication tag, by which an encrypted message is longer than its
   * plain bytes.
   */
  static final int TAG_BYTES = 16;

  private static final String LABEL = "TAGMA ARCHIVE KEY 1";
  private static final int BYTES = 32;
  private static final int NONCE_BYTES = 12;
  private static final ThreadLocal<Cipher> CIPHER = ThreadLocal.withInitial(ArchiveKey::newCipher);

  private final byte[] secret;
  private final TlsKey tls;
  private final ThreadLocal<Mac> chunkIds = ThreadLocal.withInitial(this::newMac);

  ArchiveKey(Bytes secret) {
    this.secret = secret.toByteArray();
    tls = TlsKey.derive("the owner of an archive", derive("tls", Bytes.EMPTY, TlsKey.SEED_BYTES));
  }

  static ArchiveKey generate(KeyFolder folder) throws IOException {
    Bytes secret = KeyFolder.random(BYTES);
    folder.write(FILE, LABEL, secret.toByteArray());
    return new ArchiveKey(secret);
  }

  static ArchiveKey read(KeyFolder folder) {
    return new ArchiveKey(folder.read(FILE, LABEL));
  }

  public TlsKey tls() {
    return tls;
  }

  /**
   * Returns the id by which providers know the owner, which is the hash of the owner's public TLS
   * key.
   */
  public Digest ownerId() {
    return TlsKey.pin(tls.certificate());
  }

  /**
   * Returns a chunk's id, which is the HMAC of its plain bytes. Equal chunks get equal ids, but
   * without the key an id reveals nothing of the content.
   */
  public Bytes chunkId(byte[] chunk) {
    return Bytes.of(chunkIds.get().doFinal(chunk));
  }

  /**
   * Returns the table of the rolling gear hash that decides where chunks end. The table is secret,
   * so that nobody can recognise a known file by the sizes of its chunks.
   */
  public long[] gearTable() {
    long[] gearTable = new long[256];
    ByteBuffer.wrap(derive("gears", Bytes.EMPTY, gearTable.length * Long.BYTES))
        .asLongBuffer()
        .get(gearTable);
    return gearTable;
  }

  /**
   * Returns the object that encrypts and decrypts one pack or snapshot record, with an AES key
   * derived from its id. The id must be random, and never be used for another pack or record.
   */
  Sealer sealer(Bytes id) {
    return new Sealer(new SecretKeySpec(derive("seal", id, BYTES), "AES"));
  }

  /**
   * Encrypts and authenticates (seals) the messages of one pack or snapshot record with AES-GCM. A
   * message's nonce is its offset in the pack or record, so no nonce is used twice with one key.
   */
  record Sealer(SecretKey key) {
    /** Writes the sealed message into {@code into} at {@code offset}, which is also its nonce. */
    void seal(byte[] plain, byte[] into, int offset) {
      try {
        cipher(Cipher.ENCRYPT_MODE, offset).doFinal(plain, 0, plain.length, into, offset);
      } catch (GeneralSecurityException e) {
        throw new IllegalStateException("AES-GCM has failed", e);
      }
    }

    /**
     * Decrypts {@code length} bytes of {@code sealed}, starting at {@code from}. Returns empty
     * unless they were sealed with this key at {@code offset}.
     */
    Optional<byte[]> open(byte[] sealed, int from, int length, int offset) {
      try {
        return length < TAG_BYTES
            ? Optional.empty()
            : Optional.of(cipher(Cipher.DECRYPT_MODE, offset).doFinal(sealed, from, length));
      } catch (GeneralSecurityException forged) {
        return Optional.empty();
      }
    }

    private Cipher cipher(int mode, int offset) throws GeneralSecurityException {
      Cipher cipher = CIPHER.get();
      cipher.init(
          mode,
          key,
          new GCMParameterSpec(
              8 * TAG_BYTES, ByteBuffer.allocate(NONCE_BYTES).putInt(offset).array()));
      return cipher;
    }
  }

  private byte[] derive(String purpose, Bytes id, int length) {
    return Hkdf.derive(
        secret,
        new byte[0],
        new Encoder().text("tagma archive 1").text(purpose).raw(id).toArray(),
        length);
  }

  private Mac newMac() {
    return Hkdf.hmac(derive("chunk ids", Bytes.EMPTY, BYTES));
  }

  private static Cipher newCipher() {
    try {
      return Cipher.getInstance("AES/GCM/NoPadding");
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK has no AES-GCM", e);
    }
  }
}
