package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.TextFile;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.SecureRandom;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.List;
import org.bouncycastle.util.encoders.DecoderException;
import org.bouncycastle.util.io.pem.PemObject;
import org.bouncycastle.util.io.pem.PemReader;
import org.bouncycastle.util.io.pem.PemWriter;

/**
 * The folder {@code keys/} of one principal. It holds the secret keys as PEM files that only their
 * owner can read.
 */
public final class KeyFolder {
  public static final FileAttribute<?> OWNER_ONLY =
      PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"));
  public static final FileAttribute<?> SECRET_FILE =
      PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"));

  private static final String SIGNING = "signing.key";
  private static final String TLS_KEY = "tls.key";
  private static final String TLS_CERTIFICATE = "tls.crt";
  private static final String PRIVATE_KEY = "PRIVATE KEY";
  private static final String CERTIFICATE = "CERTIFICATE";
  private static final SecureRandom RANDOM = new SecureRandom();

  private final Path folder;

  public KeyFolder(Path principalFolder) {
    folder = principalFolder.resolve("keys");
  }

  public boolean exists() {
    return Files.exists(folder.resolve(SIGNING));
  }

  /**
   * Returns whether the signing key exists and can be read. A power cut can leave a key half
   * written. No epoch names such a key, since it was never synced.
   */
  public boolean hasIntactSigningKey() {
    try {
      return exists() && !publicKeyOf(SIGNING).isEmpty();
    } catch (ConfigException torn) {
      return false;
    }
  }

  /**
   * Returns whether this folder holds the signing key that a configuration pins for a principal.
   */
  public boolean belongsTo(ClusterConfig cluster, Principal self) {
    PublicKeys pinned = cluster.keysOf(self);
    return pinned != null && exists() && signingKey().equals(pinned.signing());
  }

  /** Returns the public key of this folder's signing key. */
  public Bytes signingKey() {
    return publicKeyOf(SIGNING);
  }

  public PublicKeys publicKeys() {
    return new PublicKeys(signingKey(), TlsKey.pin(tls().certificate()));
  }

  /**
   * Moves this folder's signing and TLS keys into the folder {@code old}, replacing the keys there.
   * If a crash interrupts the move, calling this again completes it.
   */
  public void moveKeysTo(KeyFolder old) throws IOException {
    for (String file : List.of(TLS_KEY, TLS_CERTIFICATE, SIGNING)) {
      move(file, old);
    }
  }

  /**
   * Moves one file into another key folder, replacing any file of that name there. Does nothing if
   * the file has already been moved.
   */
  public void move(String file, KeyFolder target) throws IOException {
    if (Files.exists(folder.resolve(file))) {
      Files.createDirectories(target.folder, OWNER_ONLY);
      Folders.move(folder.resolve(file), target.folder.resolve(file));
    }
  }

  /** Deletes the folder with all its keys. */
  public void delete() throws IOException {
    Folders.delete(folder);
  }

  /** Returns cryptographically secure random bytes. */
  public static Bytes random(int length) {
    byte[] bytes = new byte[length];
    RANDOM.nextBytes(bytes);
    return Bytes.of(bytes);
  }

  /** Creates the folder with new signing and TLS keys. */
  public PublicKeys generate(String name) throws IOException {
    Digest tls = generateTls(name);
    return new PublicKeys(generateEd25519(SIGNING), tls);
  }

  /** Writes a new TLS key and its certificate, and returns the key's pin. */
  public Digest generateTls(String name) throws IOException {
    TlsKey tls = TlsKey.generate(name);
    write(TLS_KEY, PRIVATE_KEY, tls.key().getEncoded());
    try {
      write(TLS_CERTIFICATE, CERTIFICATE, tls.certificate().getEncoded());
    } catch (CertificateException e) {
      throw new IllegalStateException(e);
    }
    return TlsKey.pin(tls.certificate());
  }

  /** Writes a new Ed25519 secret key to a file, and returns its public key. */
  public Bytes generateEd25519(String file) throws IOException {
    Bytes secret = random(Signatures.KEY_BYTES);
    write(file, PRIVATE_KEY, Rfc8410.privateKeyInfo(secret));
    return Ed25519Signatures.PORTABLE.publicKey(secret);
  }

  /**
   * Returns the public key of the Ed25519 key in a file, which is first generated if it is missing
   * or torn.
   */
  public Bytes ensureEd25519(String file) throws IOException {
    try {
      return publicKeyOf(file);
    } catch (ConfigException missingOrTorn) {
      Files.deleteIfExists(folder.resolve(file));
      return generateEd25519(file);
    }
  }

  /**
   * Returns a keyring that signs as a principal with this folder's signing key.
   *
   * @throws ConfigException if the configuration does not pin that key for the principal
   */
  public Keyring keyring(ClusterConfig cluster, Principal self) {
    Bytes secret = readEd25519(SIGNING, self, pinnedKeys(cluster, self).signing());
    return new Keyring(cluster, self, Ed25519Signatures.fastest(), secret);
  }

  /**
   * Returns this folder's TLS key, which must be the key that the configuration pins for a
   * principal.
   */
  public TlsKey tls(ClusterConfig cluster, Principal self) {
    return tls(pinnedKeys(cluster, self).tls(), self, ClusterFile.NAME);
  }

  /**
   * Returns this folder's TLS key, which must match the given pin.
   *
   * @param pinningFile the name of the file that lists the pin, for the error message
   */
  public TlsKey tls(Digest pinned, Principal self, String pinningFile) {
    TlsKey key = tls();
    if (!TlsKey.pin(key.certificate()).equals(pinned)) {
      throw wrongKeyError(TLS_CERTIFICATE, self, pinningFile);
    }
    if (!isPair(key)) {
      throw wrongKeyError(TLS_KEY, self, pinningFile);
    }
    return key;
  }

  /** Returns this folder's TLS key, without checking that any configuration pins it. */
  public TlsKey tls() {
    try {
      X509Certificate certificate = (X509Certificate) CertificateFactory.getInstance("X.509")
          .generateCertificate(
              new ByteArrayInputStream(read(TLS_CERTIFICATE, CERTIFICATE).toByteArray()));
      PrivateKey key = KeyFactory.getInstance("EC")
          .generatePrivate(new PKCS8EncodedKeySpec(read(TLS_KEY, PRIVATE_KEY).toByteArray()));
      return new TlsKey(key, certificate);
    } catch (GeneralSecurityException e) {
      throw new ConfigException(
          "the TLS key or certificate in " + folder + " is damaged: " + Text.reason(e), e);
    }
  }

  /** Reads an Ed25519 secret key from a file, and checks that its public key is {@code pinned}. */
  public Bytes readEd25519(String file, Principal owner, Bytes pinned) {
    return Rfc8410.secret(read(file, PRIVATE_KEY))
        .filter(secret -> Ed25519Signatures.PORTABLE.publicKey(secret).equals(pinned))
        .orElseThrow(() -> wrongKeyError(file, owner));
  }

  /**
   * Returns a signer for this folder's signing key, without checking that any configuration pins
   * the key.
   */
  public Signatures.Signer signer() {
    return Ed25519Signatures.fastest().signer(secret(SIGNING));
  }

  private Bytes publicKeyOf(String file) {
    return Ed25519Signatures.PORTABLE.publicKey(secret(file));
  }

  private Bytes secret(String file) {
    return Rfc8410.secret(read(file, PRIVATE_KEY))
        .orElseThrow(() -> new ConfigException(folder.resolve(file) + " is not an Ed25519 key"));
  }

  /**
   * Returns the error for a key file that does not match what {@code cluster.yaml} pins for its
   * owner.
   */
  public ConfigException wrongKeyError(String file, Principal owner) {
    return wrongKeyError(file, owner, ClusterFile.NAME);
  }

  public ConfigException wrongKeyError(String file, Principal owner, String pinningFile) {
    return new ConfigException(
        "%s is not the key that %s lists for %s; is it a key of another cluster?"
            .formatted(folder.resolve(file), pinningFile, owner));
  }

  public void write(String file, String label, byte[] content) throws IOException {
    Files.createDirectories(folder, OWNER_ONLY);
    Path path = Files.createFile(folder.resolve(file), SECRET_FILE);
    try (PemWriter out = new PemWriter(Files.newBufferedWriter(path))) {
      out.writeObject(new PemObject(label, content));
    }
  }

  public Bytes read(String file, String label) {
    Path path = folder.resolve(file);
    try (PemReader in = new PemReader(new StringReader(TextFile.read(path)))) {
      PemObject pem = in.readPemObject();
      if (pem == null || !pem.getType().equals(label)) {
        throw new ConfigException(path + " does not hold a PEM block '" + label + "'");
      }
      return Bytes.of(pem.getContent());
    } catch (IOException | DecoderException e) {
      throw new ConfigException(path + " is damaged: " + Text.reason(e), e);
    }
  }

  private PublicKeys pinnedKeys(ClusterConfig cluster, Principal self) {
    PublicKeys keys = cluster.keysOf(self);
    if (keys == null) {
      throw new ConfigException(folder.resolveSibling(ClusterFile.NAME) + " does not list " + self);
    }
    return keys;
  }

  /**
   * Returns whether the private key matches the certificate's public key, by making and verifying a
   * signature.
   */
  private static boolean isPair(TlsKey key) {
    String algorithm = "SHA256withECDSA";
    try {
      java.security.Signature engine = NativeEd25519.isAvailable()
          ? java.security.Signature.getInstance(algorithm, NativeEd25519.provider())
          : java.security.Signature.getInstance(algorithm);
      engine.initSign(key.key());
      byte[] signature = engine.sign();
      engine.initVerify(key.certificate().getPublicKey());
      return engine.verify(signature);
    } catch (GeneralSecurityException differentCurves) {
      return false;
    }
  }
}
