package dev.tagma.internal.blocks.host;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.config.StoreConfig;
import dev.tagma.internal.blocks.config.StoreFile;
import dev.tagma.internal.blocks.server.Seals;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Hkdf;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.util.Optional;
import java.util.stream.IntStream;
import org.bouncycastle.crypto.params.X25519PrivateKeyParameters;
import org.bouncycastle.crypto.params.X25519PublicKeyParameters;
import org.bouncycastle.crypto.util.PrivateKeyFactory;
import org.bouncycastle.crypto.util.PrivateKeyInfoFactory;

/** A server's X25519 key. With the others' public keys it gives one MAC key for each pair. */
final class AgreementKey {
  private static final String FILE = "agreement.key";
  private static final String LABEL = "PRIVATE KEY";
  private static final int KEY_BYTES = 32;

  private AgreementKey() {}

  /** Writes a new key, and returns its public half. */
  static Bytes generate(KeyFolder folder) throws IOException {
    X25519PrivateKeyParameters key =
        new X25519PrivateKeyParameters(KeyFolder.random(KEY_BYTES).toByteArray());
    folder.write(FILE, LABEL, PrivateKeyInfoFactory.createPrivateKeyInfo(key).getEncoded());
    return publicHalf(key);
  }

  static Seals seals(KeyFolder folder, StoreConfig config, ServerId self) {
    X25519PrivateKeyParameters key = read(folder)
        .filter(own -> publicHalf(own).equals(config.servers().get(self.index()).agreement()))
        .orElseThrow(() -> folder.foreign(FILE, self, StoreFile.NAME));
    return new Seals(
        self.index(),
        config.shape().everyServer().stream()
            .map(peer -> shared(key, config, self.index(), peer))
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

  private static Bytes shared(
      X25519PrivateKeyParameters key, StoreConfig config, int self, int peer) {
    byte[] secret = new byte[KEY_BYTES];
    try {
      key.generateSecret(
          new X25519PublicKeyParameters(config.servers().get(peer).agreement().toByteArray()),
          secret,
          0);
    } catch (IllegalStateException lowOrder) {
      throw new ConfigException(
          "the agreement-key of server " + peer + " in " + StoreFile.NAME + " is not a usable key",
          lowOrder);
    }
    Encoder pair = new Encoder().text("tagma blocks pair 1");
    IntStream.of(self, peer)
        .sorted()
        .forEach(server -> pair.number(server).raw(config.servers().get(server).agreement()));
    return Bytes.of(Hkdf.derive(secret, config.identity().encode(), pair.toArray(), KEY_BYTES));
  }

  private static Bytes publicHalf(X25519PrivateKeyParameters key) {
    return Bytes.of(key.generatePublicKey().getEncoded());
  }
}
