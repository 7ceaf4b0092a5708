package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.CounterVerifier;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import dev.tagma.internal.usig.daemon.CounterRequest;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * An enrolled counter in a TPM 1.2. It makes the proofs that {@link Tpm12Pin} describes and
 * verifies.
 */
final class Tpm12Counter implements TpmCounter {
  static final int ORD_READ_COUNTER = 0xde;

  private static final int DECRYPT_ERROR = 33;
  private static final int BAD_COUNTER = 69;

  private final Tpm12Connection tpm;
  private final Tpm12Pin pin;
  private final byte[] secret;
  private final int keyHandle;

  Tpm12Counter(Tpm12Connection tpm, Tpm12Pin pin, TpmCredentials credentials) throws IOException {
    this.tpm = tpm;
    this.pin = pin;
    secret = credentials.keySecret();
    if (!tpm.hasOwner()) {
      throw TpmCertifier.clearedOrReplaced();
    }
    try {
      keyHandle = tpm.loadKey(credentials.key().toByteArray(), credentials.hierarchySecret());
    } catch (TpmChannel.ErrorResponseException failure) {
      if (failure.code == DECRYPT_ERROR) {
        throw TpmCertifier.clearedOrReplaced();
      }
      throw failure;
    }
    // Sign an empty transport session now, so that a wrong password shows before any increment.
    // After an increment, it would lose a USIG certificate.
    byte[] zeroSubject = new byte[CounterRequest.FIELD_BYTES];
    new Tpm12TransportSession(tpm, zeroSubject)
        .release(keyHandle, tpm.startOiap("key", secret), zeroSubject);
  }

  /** Returns the handle of the signing key, which this object loads and never unloads. */
  int keyHandle() {
    return keyHandle;
  }

  @Override
  public CounterVerifier verifier() {
    return pin;
  }

  @Override
  public long currentValue() throws IOException {
    try {
      ByteBuffer out = tpm.call(ORD_READ_COUNTER, List.of(), new TpmStruct().u32(pin.countId()));
      return Integer.toUnsignedLong(out.getInt(Short.BYTES + Integer.BYTES)) - pin.countOffset();
    } catch (TpmChannel.ErrorResponseException failure) {
      if (failure.code == BAD_COUNTER) {
        throw TpmCertifier.clearedOrReplaced();
      }
      throw failure;
    }
  }

  /**
   * Increments the counter in a logged transport session, and returns the proof. Each retry on a
   * busy TPM uses a new session, because a refused increment stays in the session's transport log
   * and would make the proof invalid.
   */
  @Override
  public byte[] certify(byte[] subject) throws IOException {
    return TpmChannel.retryWhileBusy(Tpm12Connection.BUSY, () -> {
      Tpm12AuthSession counterSession = tpm.startOiap("key", secret);
      // A TPM reset unloads the key, so check for the key before incrementing. A reset after this
      // check also ends counterSession, so the increment fails and no value is lost.
      if (!tpm.handles(Tpm12Connection.RT_KEY).contains(keyHandle)) {
        throw new IOException("the TPM has unloaded the key");
      }
      Tpm12AuthSession keySession = tpm.startOiap("key", secret);
      Tpm12TransportSession transport = new Tpm12TransportSession(tpm, subject);
      try {
        transport.execute(
            Tpm12Pin.ORD_INCREMENT_COUNTER, new TpmStruct().u32(pin.countId()), counterSession);
      } catch (TpmChannel.ErrorResponseException failure) {
        tpm.flush(Tpm12Connection.RT_TRANSPORT, transport.handle());
        tpm.flush(Tpm12Connection.RT_AUTH, keySession.handle);
        tpm.flush(Tpm12Connection.RT_AUTH, counterSession.handle);
        if (failure.code == BAD_COUNTER) {
          throw new CounterRefusedException(
              "a TPM 1.2 increments only one counter in each boot, and another"
                  + " was incremented first; stop the program that uses the other counter, and reboot");
        }
        throw failure;
      }
      return transport.release(keyHandle, keySession, subject);
    });
  }
}
