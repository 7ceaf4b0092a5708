package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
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
 * The source of trusted counters whose key is in a file and not in a TPM. A daemon's key goes into
 * the counter's own folder, and a nonsecure counter's key into the replica's {@code keys/usig.key}.
 */
public final class UsigKeys implements CounterSource {
  public static final String FILE = "usig.key";
  private static final String HMAC_LABEL = "TAGMA USIG HMAC KEY V1";

  private final UsigBackend backend;
  private final UsigForm form;
  /** The key that all of the cluster's counters share, if they have the HMAC form. */
  private final Bytes sharedSecret = KeyFolder.random(Signatures.KEY_BYTES);

  /** Creates the source for one new cluster. */
  public UsigKeys(UsigBackend backend, UsigForm form) {
    this.backend = backend;
    this.form = form;
  }

  /**
   * Creates the folder of a counter daemon of the signature form, with a new Ed25519 key, and
   * returns the counter's enrolment.
   */
  public static Enrolment enrol(UsigBackend backend, Path folder) throws IOException {
    Bytes secret = KeyFolder.random(Signatures.KEY_BYTES);
    Bytes name = Ed25519Signatures.fastest().publicKey(secret);
    DaemonKey key = new DaemonKey(false, name.toByteArray(), secret.toByteArray());
    Enrolment enrolment = new Enrolment(
        new UsigPin(backend, name, 0),
        Bytes.of(key.certify(0, Enrolment.sampleSubject())),
        Bytes.EMPTY);
    return CounterFolder.create(folder, counterFolder -> {
      counterFolder.write(DaemonKey.FILE, key.encode());
      return counterFolder.writeEnrolment(enrolment);
    });
  }

  @Override
  public UsigForm form() {
    return form;
  }

  @Override
  public UsigPin provideCounter(ReplicaId replica, KeyFolder keys, Path folder) throws IOException {
    if (form == UsigForm.SIGNATURE) {
      return backend == UsigBackend.NONSECURE
          ? new UsigPin(backend, keys.generateEd25519(FILE), 0)
          : enrol(backend, folder).pin();
    }
    UsigPin pin = new UsigPin(backend, hmacCounterName(sharedSecret, replica), 0);
    if (backend == UsigBackend.NONSECURE) {
      keys.write(FILE, HMAC_LABEL, sharedSecret.toByteArray());
      return pin;
    }
    DaemonKey key = new DaemonKey(true, pin.key().toByteArray(), sharedSecret.toByteArray());
    return CounterFolder.create(folder, counterFolder -> {
      counterFolder.write(DaemonKey.FILE, key.encode());
      return pin;
    });
  }

  /**
   * Reads the secret key of a nonsecure counter, and checks that it matches the replica's pin in
   * the configuration.
   */
  public static Bytes readNonsecureKey(KeyFolder keys, ClusterConfig cluster, ReplicaId self) {
    Bytes pinned = cluster.member(self).usig().key();
    if (cluster.usigForm() == UsigForm.SIGNATURE) {
      return keys.readEd25519(FILE, self, pinned);
    }
    Bytes secret = keys.read(FILE, HMAC_LABEL);
    if (!hmacCounterName(secret, self).equals(pinned)) {
      throw keys.wrongKeyError(FILE, self);
    }
    return secret;
  }

  /**
   * Returns the name by which the configuration pins a counter of the HMAC form: a hash of the
   * shared key and the replica id.
   */
  public static Bytes hmacCounterName(Bytes sharedSecret, ReplicaId replica) {
    return Digest.of(new Encoder().text("tagma/1 usig key").raw(sharedSecret).value(replica))
        .toBytes();
  }
}
