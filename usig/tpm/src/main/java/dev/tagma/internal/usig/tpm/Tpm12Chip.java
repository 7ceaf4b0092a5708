package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.Verifier;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.usig.daemon.Request;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;

/** Makes the UIs that {@link Tpm12Pin} checks. */
final class Tpm12Chip implements Chip {
  static final int ORD_READ_COUNTER = 0xde;

  private static final int DECRYPT_ERROR = 33;
  private static final int BAD_COUNTER = 69;

  private final Tpm12 tpm;
  private final Tpm12Pin pin;
  private final byte[] secret;
  private final int key;

  Tpm12Chip(Tpm12 tpm, Tpm12Pin pin, TpmAccess access) throws IOException {
    this.tpm = tpm;
    this.pin = pin;
    secret = access.keySecret();
    if (!tpm.hasOwner()) {
      throw TpmCertifier.gone();
    }
    try {
      key = tpm.loadKey(access.key().toByteArray(), access.hierarchySecret());
    } catch (TpmChannel.Failure failure) {
      if (failure.code == DECRYPT_ERROR) {
        throw TpmCertifier.gone();
      }
      throw failure;
    }
    // A wrong password must show before an increment, and not after one.
    byte[] nothing = new byte[Request.FIELD_BYTES];
    new Transport12(tpm, nothing).release(key, tpm.oiap("key", secret), nothing);
  }

  /** Returns the handle of its key, which stays loaded. */
  int key() {
    return key;
  }

  @Override
  public Verifier verifier() {
    return pin;
  }

  @Override
  public long spent() throws IOException {
    try {
      ByteBuffer out = tpm.call(ORD_READ_COUNTER, List.of(), new Struct().u32(pin.countId()));
      return Integer.toUnsignedLong(out.getInt(Short.BYTES + Integer.BYTES)) - pin.base();
    } catch (TpmChannel.Failure failure) {
      if (failure.code == BAD_COUNTER) {
        throw TpmCertifier.gone();
      }
      throw failure;
    }
  }

  /** A refused increment stays in the session's log, so each attempt has a new session. */
  @Override
  public byte[] certify(byte[] subject) throws IOException {
    return TpmChannel.patiently(Tpm12.BUSY, () -> {
      Auth12 counterSession = tpm.oiap("key", secret);
      // A reset unloads the key. One that comes after this check ends the session above too, and
      // so stops the increment.
      if (!tpm.handles(Tpm12.RT_KEY).contains(key)) {
        throw new IOException("the TPM has unloaded the key");
      }
      Auth12 keySession = tpm.oiap("key", secret);
      Transport12 transport = new Transport12(tpm, subject);
      try {
        transport.execute(
            Tpm12Pin.ORD_INCREMENT_COUNTER, new Struct().u32(pin.countId()), counterSession);
      } catch (TpmChannel.Failure failure) {
        tpm.flush(Tpm12.RT_TRANSPORT, transport.handle());
        tpm.flush(Tpm12.RT_AUTH, keySession.handle);
        tpm.flush(Tpm12.RT_AUTH, counterSession.handle);
        if (failure.code == BAD_COUNTER) {
          throw new Refusal("a TPM 1.2 increments only one counter in each boot, and another"
              + " has had its turn; stop what uses that one, and reboot");
        }
        throw failure;
      }
      return transport.release(key, keySession, subject);
    });
  }
}
