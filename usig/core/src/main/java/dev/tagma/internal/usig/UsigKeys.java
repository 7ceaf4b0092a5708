package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Signatures;
import java.io.IOException;

/** Makes and reads the key of a replica's counter, {@code keys/usig.key}. */
public final class UsigKeys {
  private static final String FILE = "usig.key";
  private static final String HMAC_LABEL = "TAGMA USIG HMAC KEY V1";

  private final UsigForm form;
  private final Bytes sharedSecret = KeyFolder.random(Signatures.KEY_BYTES);

  /** Prepares the keys of one new cluster. */
  public UsigKeys(UsigForm form) {
    this.form = form;
  }

  /** Writes one replica's key, and returns what the cluster is to pin of it. */
  public Bytes generate(KeyFolder keys) throws IOException {
    if (form == UsigForm.SIGNATURE) {
      return keys.generateEd25519(FILE);
    }
    keys.write(FILE, HMAC_LABEL, sharedSecret.toByteArray());
    return fingerprint(sharedSecret);
  }

  /** Reads a replica's key, which must be the one that the cluster pins. */
  public static Bytes read(KeyFolder keys, Cluster cluster, ReplicaId self) {
    Bytes pinned = cluster.member(self).usigKey();
    if (cluster.usigForm() == UsigForm.SIGNATURE) {
      return keys.readEd25519(FILE, self, pinned);
    }
    Bytes secret = keys.read(FILE, HMAC_LABEL);
    if (!fingerprint(secret).equals(pinned)) {
      throw keys.foreign(FILE, self);
    }
    return secret;
  }

  private static Bytes fingerprint(Bytes secret) {
    return Digest.of(new Encoder().text("tagma/1 usig key").raw(secret)).toBytes();
  }
}
