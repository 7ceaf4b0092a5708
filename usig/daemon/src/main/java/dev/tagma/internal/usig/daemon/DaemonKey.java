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
 * The daemon's secret: an Ed25519 key of its own, or an HMAC key that all the cluster's daemons
 * share. A certificate covers the daemon's name, so that no replica can speak as another.
 */
public final class DaemonKey implements Certifier {
  public static final String FILE = "daemon.key";

  private static final byte[] HEADER = "tagma usig key 1".getBytes(US_ASCII);
  private static final byte[] LABEL = "tagma/1 ui".getBytes(US_ASCII);
  private static final int BYTES = HEADER.length + 1 + 2 * Request.FIELD_BYTES + Integer.BYTES;

  private final boolean shared;
  private final byte[] name;
  private final byte[] secret;

  /** Makes one whose name is its public key, or if it is shared any that no other daemon has. */
  public DaemonKey(boolean shared, byte[] name, byte[] secret) {
    this.shared = shared;
    this.name = name.clone();
    this.secret = secret.clone();
  }

  static DaemonKey read(Path file) throws IOException {
    byte[] bytes = Files.size(file) == BYTES ? Files.readAllBytes(file) : new byte[0];
    int name = HEADER.length + 1;
    int secret = name + Request.FIELD_BYTES;
    if (bytes.length == BYTES) {
      DaemonKey key = new DaemonKey(
          bytes[HEADER.length] == 1,
          Arrays.copyOfRange(bytes, name, secret),
          Arrays.copyOfRange(bytes, secret, secret + Request.FIELD_BYTES));
      if (Arrays.equals(key.encode(), bytes)) {
        return key;
      }
    }
    throw new Refusal(file + " is damaged, or is not of format 1");
  }

  /** Returns the content of its file. */
  public byte[] encode() {
    ByteBuffer out = ByteBuffer.allocate(BYTES).put(HEADER);
    out.put((byte) (shared ? 1 : 0)).put(name).put(secret);
    CRC32C checksum = new CRC32C();
    checksum.update(out.array(), 0, out.position());
    return out.putInt((int) checksum.getValue()).array();
  }

  /** Returns what a certificate signs. */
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
  public void check(long lastValue) {}

  @Override
  public byte[] certify(long value, byte[] subject) {
    return sign(statement(name, value, subject));
  }

  /** Thread-safe. */
  @Override
  public boolean verify(byte[] creator, long value, byte[] subject, byte[] certificate) {
    return shared && MessageDigest.isEqual(sign(statement(creator, value, subject)), certificate);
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
