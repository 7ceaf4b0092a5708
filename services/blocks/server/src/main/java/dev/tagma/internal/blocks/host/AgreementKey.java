package dev.tagma.internal.blocks.host;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.config.BlockStoreConfig;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.blocks.server.ServerMacs;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Hkdf;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.util.Optional;
import java.util.stream.IntStream;
import org.bouncycastle.crypto.params.X25519PrivateKeyParameters;
import org.bouncycastle.crypto.params.X25519PublicKeyParameters;
import org.bouncycastle.crypto.util.PrivateKeyFactory;
import org.bouncycastle.crypto.util.PrivateKeyInfoFactory;

/**
 * A block server's X25519 key. Together with the other servers' public keys, it yields the pairwise
 * MAC keys that the Loft paper assumes (section 3.2).
 */
final class AgreementKey {
  private static final String FILE = "agreement.key";
  private static final String LABEL = "PRIVATE KEY";
  private static final int KEY_BYTES = 32;

  private AgreementKey() {}

  /** Writes a new private key into the folder, and returns its public key. */
  static Bytes generate(KeyFolder folder) throws IOException {
    X25519PrivateKeyParameters key =
        new X25519PrivateKeyParameters(KeyFolder.random(KEY_BYTES).toByteArray());
    folder.write(FILE, LABEL, PrivateKeyInfoFactory.createPrivateKeyInfo(key).getEncoded());
    return publicKey(key);
  }

  /**
   * Reads the server's private key, checks it against {@code blocks.yaml}, and derives the MAC key
   * that the server shares with each server.
   */
  static ServerMacs deriveServerMacs(KeyFolder folder, BlockStoreConfig config, ServerId self) {
    X25519PrivateKeyParameters key = read(folder)
        .filter(own -> publicKey(own).equals(config.servers().get(self.index()).agreementKey()))
        .orElseThrow(() -> folder.wrongKeyError(FILE, self, BlockStoreFile.NAME));
    return new ServerMacs(
        self.index(),
        config.codeParams().everyServer().stream()
            .map(peer -> derivePairKey(key, config, self.index(), peer))
            .toList());
  }

  private static Optional<X25519PrivateKeyParameters> read(KeyFolder folder) {
    byte[] der = folder.read(FILE, LABEL).toByteArray();
    try {
      return PrivateKeyFactory.createKey(der) instanceof X25519PrivateKeyParameters key
          ? Optional.of(key)
          : Optional.empty();
    } catch (IOException | RuntimeException damaged) {
      return Optional.empty();
    }
  }

  /**
   * Derives the MAC key of two servers. Both get the same key, which is bound to this store and to
   * their ids and public keys.
   */
  private static Bytes derivePairKey(
      X25519PrivateKeyParameters key, BlockStoreConfig config, int self, int peer) {
    byte[] secret = new byte[KEY_BYTES];
    try {
      key.generateSecret(
          new X25519PublicKeyParameters(
              config.servers().get(peer).agreementKey().toByteArray()),
          secret,
          0);
    } catch (IllegalStateException lowOrder) {
      throw new ConfigException(
          "the agreement-key of server " + peer + " in " + BlockStoreFile.NAME
              + " is not a usable key",
          lowOrder);
    }
    Encoder pair = new Encoder().text("tagma blocks pair 1");
    IntStream.of(self, peer)
        .sorted()
        .forEach(server -> pair.number(server).raw(config.servers().get(server).agreementKey()));
    return Bytes.of(Hkdf.derive(secret, config.identity().encode(), pair.toArray(), KEY_BYTES));
  }

  private static Bytes publicKey(X25519PrivateKeyParameters key) {
    return Bytes.of(key.generatePublicKey().getEncoded());
  }
}
