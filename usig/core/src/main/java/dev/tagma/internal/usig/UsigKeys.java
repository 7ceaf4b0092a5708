package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.usig.daemon.DaemonKey;
import java.io.IOException;
import java.nio.file.Path;

/**
 * Makes the counters whose key is in a file: a daemon's in its own folder, and a nonsecure one's in
 * the replica's {@code keys/usig.key}.
 */
public final class UsigKeys implements CounterSource {
  public static final String FILE = "usig.key";
  private static final String HMAC_LABEL = "TAGMA USIG HMAC KEY V1";

  private final UsigBackend backend;
  private final UsigForm form;
  private final Bytes sharedSecret = KeyFolder.random(Signatures.KEY_BYTES);

  /** Prepares the keys of one new cluster. */
  public UsigKeys(UsigBackend backend, UsigForm form) {
    this.backend = backend;
    this.form = form;
  }

  /** Makes a daemon's folder, with a key that no one else has. */
  public static Enrolment enrol(UsigBackend backend, Path folder) throws IOException {
    Bytes secret = KeyFolder.random(Signatures.KEY_BYTES);
    Bytes name = Ed25519Signatures.fastest().publicKey(secret);
    DaemonKey key = new DaemonKey(false, name.toByteArray(), secret.toByteArray());
    Enrolment enrolment = new Enrolment(
        new UsigPin(backend, name, 0), Bytes.of(key.certify(0, Enrolment.subject())), Bytes.EMPTY);
    return CounterFolder.create(folder, made -> {
      made.write(DaemonKey.FILE, key.encode());
      return made.publish(enrolment);
    });
  }

  @Override
  public UsigForm form() {
    return form;
  }

  @Override
  public UsigPin make(ReplicaId replica, KeyFolder keys, Path folder) throws IOException {
    if (form == UsigForm.SIGNATURE) {
      return backend == UsigBackend.NONSECURE
          ? new UsigPin(backend, keys.generateEd25519(FILE), 0)
          : enrol(backend, folder).pin();
    }
    UsigPin pin = new UsigPin(backend, name(sharedSecret, replica), 0);
    if (backend == UsigBackend.NONSECURE) {
      keys.write(FILE, HMAC_LABEL, sharedSecret.toByteArray());
      return pin;
    }
    DaemonKey key = new DaemonKey(true, pin.key().toByteArray(), sharedSecret.toByteArray());
    return CounterFolder.create(folder, made -> {
      made.write(DaemonKey.FILE, key.encode());
      return pin;
    });
  }

  /** Reads the key of a nonsecure counter, which must be the one that the cluster pins. */
  public static Bytes read(KeyFolder keys, Cluster cluster, ReplicaId self) {
    Bytes pinned = cluster.member(self).usig().key();
    if (cluster.usigForm() == UsigForm.SIGNATURE) {
      return keys.readEd25519(FILE, self, pinned);
    }
    Bytes secret = keys.read(FILE, HMAC_LABEL);
    if (!name(secret, self).equals(pinned)) {
      throw keys.foreign(FILE, self);
    }
    return secret;
  }

  /** Returns what is pinned of a counter of the HMAC form. */
  public static Bytes name(Bytes sharedSecret, ReplicaId replica) {
    return Digest.of(new Encoder().text("tagma/1 usig key").raw(sharedSecret).value(replica))
        .toBytes();
  }
}
