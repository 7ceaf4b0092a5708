package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.Signature;
import java.security.spec.EdECPrivateKeySpec;
import java.security.spec.NamedParameterSpec;
import java.util.Arrays;
import java.util.zip.CRC32C;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * The secret key of a counter daemon: either its own Ed25519 key, or an HMAC key that all of the
 * cluster's daemons share. These are USIG-Sign and USIG-Hmac in section 2 of the MinBFT paper
 * (Veronese and others, 2013). Every proof covers the counter's name, so that one replica's proof
 * cannot pass for another's even under a shared key.
 */
public final class DaemonKey implements Certifier {
  public static final String FILE = "daemon.key";

  private static final byte[] HEADER = "tagma usig key 1".getBytes(US_ASCII);
  private static final byte[] LABEL = "tagma/1 ui".getBytes(US_ASCII);
  private static final int BYTES =
      HEADER.length + 1 + 2 * CounterRequest.FIELD_BYTES + Integer.BYTES;

  private final boolean shared;
  private final byte[] name;
  private final byte[] secret;

  /**
   * Creates a key.
   *
   * @param shared true for the cluster's shared HMAC key, and false for an Ed25519 key
   * @param name the counter's name: the Ed25519 public key, or for a shared key any 32 bytes that
   *     no other counter has as its name
   */
  public DaemonKey(boolean shared, byte[] name, byte[] secret) {
    this.shared = shared;
    this.name = name.clone();
    this.secret = secret.clone();
  }

  static DaemonKey read(Path file) throws IOException {
    byte[] bytes = Files.size(file) == BYTES ? Files.readAllBytes(file) : new byte[0];
    int nameOffset = HEADER.length + 1;
    int secretOffset = nameOffset + CounterRequest.FIELD_BYTES;
    if (bytes.length == BYTES) {
      DaemonKey key = new DaemonKey(
          bytes[HEADER.length] == 1,
          Arrays.copyOfRange(bytes, nameOffset, secretOffset),
          Arrays.copyOfRange(bytes, secretOffset, secretOffset + CounterRequest.FIELD_BYTES));
      if (Arrays.equals(key.encode(), bytes)) {
        return key;
      }
    }
    throw new CounterRefusedException(file + " is damaged, or is not of format 1");
  }

  /**
   * Returns the content of the key file: a header, the form, the name, the secret and a CRC-32C.
   */
  public byte[] encode() {
    ByteBuffer out = ByteBuffer.allocate(BYTES).put(HEADER);
    out.put((byte) (shared ? 1 : 0)).put(name).put(secret);
    CRC32C checksum = new CRC32C();
    checksum.update(out.array(), 0, out.position());
    return out.putInt((int) checksum.getValue()).array();
  }

  /**
   * Returns the bytes that a proof signs or authenticates: a fixed label, the counter's name, the
   * counter value and the subject.
   */
  public static byte[] statement(byte[] name, long value, byte[] subject) {
    ByteBuffer out = ByteBuffer.allocate(LABEL.length + name.length + Long.BYTES + subject.length);
    return out.put(LABEL).put(name).putLong(value).put(subject).array();
  }

  @Override
  public byte[] identity() {
    return name.clone();
  }

  @Override
  public boolean isEmulated() {
    return false;
  }

  @Override
  public void checkCanContinueAfter(long lastValue) {}

  @Override
  public byte[] certify(long value, byte[] subject) {
    return sign(statement(name, value, subject));
  }

  /**
   * Verifies a proof that the counter named {@code creator} made with the shared HMAC key. Returns
   * false if this is an Ed25519 key. Thread-safe.
   */
  @Override
  public boolean verify(byte[] creator, long value, byte[] subject, byte[] proof) {
    return shared && MessageDigest.isEqual(sign(statement(creator, value, subject)), proof);
  }

  @Override
  public void close() {}

  private byte[] sign(byte[] statement) {
    try {
      if (shared) {
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(secret, "HmacSHA256"));
        return mac.doFinal(statement);
      }
      Signature signer = Signature.getInstance("Ed25519");
      signer.initSign(KeyFactory.getInstance("Ed25519")
          .generatePrivate(new EdECPrivateKeySpec(NamedParameterSpec.ED25519, secret)));
      signer.update(statement);
      return signer.sign();
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK lacks HMAC-SHA256 or Ed25519", e);
    }
  }
}
