package dev.tagma.internal.crypto;

import com.amazon.corretto.crypto.provider.AmazonCorrettoCryptoProvider;
import dev.tagma.Bytes;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.Provider;
import java.security.PublicKey;
import java.security.Signature;
import java.security.SignatureException;
import java.security.spec.PKCS8EncodedKeySpec;
import java.security.spec.X509EncodedKeySpec;

/**
 * Ed25519 in native code, from the Amazon Corretto Crypto Provider. The provider is used directly
 * and never registered with the JVM, so it does not affect an application that embeds Tagma.
 */
final class NativeEd25519 {
  private static final String ALGORITHM = "Ed25519";

  private NativeEd25519() {}

  static boolean isAvailable() {
    try {
      return AmazonCorrettoCryptoProvider.INSTANCE.getLoadingError() == null
          && provider().getService("Signature", ALGORITHM) != null;
    } catch (LinkageError e) {
      return false;
    }
  }

  static Signatures.Signer signer(Bytes secret) {
    PrivateKey key = call(() -> KeyFactory.getInstance(ALGORITHM)
        .generatePrivate(new PKCS8EncodedKeySpec(Rfc8410.privateKeyInfo(secret))));
    ThreadLocal<Signature> engines = ThreadLocal.withInitial(() -> call(() -> {
      Signature engine = Signature.getInstance(ALGORITHM, provider());
      engine.initSign(key);
      return engine;
    }));
    return message -> call(() -> {
      Signature engine = engines.get();
      engine.update(message);
      return Bytes.of(engine.sign());
    });
  }

  static Signatures.Verifier verifier(Bytes publicKey) {
    PublicKey key = call(() -> KeyFactory.getInstance(ALGORITHM)
        .generatePublic(new X509EncodedKeySpec(Rfc8410.publicKeyInfo(publicKey))));
    ThreadLocal<Signature> engines = ThreadLocal.withInitial(() -> call(() -> {
      Signature engine = Signature.getInstance(ALGORITHM, provider());
      engine.initVerify(key);
      return engine;
    }));
    return (message, signature) -> {
      try {
        Signature engine = engines.get();
        engine.update(message);
        return engine.verify(signature.toByteArray());
      } catch (SignatureException e) {
        // The failure may have left part of the message in this thread's engine.
        engines.remove();
        return false;
      }
    };
  }

  static Provider provider() {
    return AmazonCorrettoCryptoProvider.INSTANCE;
  }

  private interface Action<T> {
    T run() throws GeneralSecurityException;
  }

  private static <T> T call(Action<T> action) {
    try {
      return action.run();
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("the native Ed25519 library failed", e);
    }
  }
}
