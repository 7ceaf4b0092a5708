package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_INCREMENT_COUNTER;
import static dev.tagma.internal.usig.Tpm12Pin.RSA_BYTES;
import static dev.tagma.internal.usig.TpmStruct.readBytes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.TpmStruct;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.Signature;
import java.util.ArrayList;
import java.util.List;

/**
 * A hostile host for tests, which has all the secrets of its TPM 1.2 and sends it arbitrary
 * commands.
 */
final class HostileTpm12Host {
  private static final int ORD_OIAP = 0x0a;
  private static final int ORD_CERTIFY_KEY = 0x32;
  private static final int ORD_SIGN = 0x3c;

  final Tpm12Connection tpm;
  final Tpm12Enroller enroller;

  private final TpmCredentials credentials;
  private byte[] key;
  private int keyHandle;

  HostileTpm12Host(TpmChannel channel, TpmCredentials credentials) throws IOException {
    this.credentials = credentials;
    tpm = new Tpm12Connection(channel);
    enroller = new Tpm12Enroller(tpm, TpmFixture.PASSWORDS);
    useKey(credentials.key().toByteArray());
  }

  /** Loads a wrapped key, and signs with that key from now on. */
  void useKey(byte[] wrapped) throws IOException {
    key = wrapped.clone();
    keyHandle = load(wrapped);
  }

  long count(int countId) throws IOException {
    return count(tpm.call(Tpm12Counter.ORD_READ_COUNTER, List.of(), new TpmStruct().u32(countId)));
  }

  /** Makes a proof for a subject with the same commands as the real driver. */
  Bytes createProof(byte[] subject, int countId) throws IOException, GeneralSecurityException {
    return runLoggedSession(subject, countId, ORD_INCREMENT_COUNTER);
  }

  /**
   * Runs the given commands on a counter in one logged transport session, asserts that the key has
   * signed that transport log, and returns the would-be proof.
   */
  Bytes runLoggedSession(byte[] subject, int countId, int... ordinals)
      throws IOException, GeneralSecurityException {
    Tpm12TransportSession transport = new Tpm12TransportSession(tpm, subject);
    List<Tpm12TransportLog.Step> steps = new ArrayList<>();
    for (int ordinal : ordinals) {
      TpmStruct counter = new TpmStruct().u32(countId);
      ByteBuffer out = ordinal == ORD_INCREMENT_COUNTER
          ? transport.execute(ordinal, counter, authorisation())
          : transport.execute(ordinal, counter);
      steps.add(new Tpm12TransportLog.Step(ordinal, countId, count(out)));
    }
    Bytes proof = Bytes.of(transport.release(keyHandle, authorisation(), subject));
    assertSigned(
        Tpm12TransportLog.signInfo(
            "TRAN", subject, Tpm12TransportLog.digestOf(subject, steps, proof)),
        proof);
    return proof;
  }

  /**
   * Returns a copy of a proof whose signature is replaced by the result of TPM_Sign on
   * {@code data}. The command uses the subject's anti-replay nonce, because a key of the INFO
   * scheme signs the command's nonce too.
   */
  Bytes replaceSignature(Bytes proof, byte[] subject, byte[] data) throws IOException {
    ByteBuffer session = tpm.call(ORD_OIAP, List.of(), new TpmStruct());
    TpmStruct body = new TpmStruct().u32(keyHandle).sized32(data).u32(session.getInt());
    byte[] tail = new TpmStruct().raw(Tpm12Pin.antiReplay(subject)).u8(0).toArray();
    TpmStruct covered =
        new TpmStruct().raw(new TpmStruct().u32(ORD_SIGN).sized32(data).sha1());
    covered.raw(readBytes(session, DIGEST_BYTES)).raw(tail);
    body.raw(tail).raw(Tpm12AuthSession.hmac(credentials.keySecret(), covered));
    ByteBuffer out =
        TpmChannel.body(ORD_SIGN, tpm.exchange(TpmChannel.command(0xc2, ORD_SIGN, body.toArray())));
    return proof.slice(0, proof.size() - RSA_BYTES).concat(Bytes.of(readBytes(out, out.getInt())));
  }

  /**
   * Returns a key certificate for a wrapped key, signed by the host's current signing key. An
   * identity key would refuse to sign one for a migratable key.
   */
  Bytes attestKey(byte[] wrapped) throws IOException {
    ByteBuffer out = tpm.call(
        ORD_CERTIFY_KEY,
        List.of(keyHandle, load(wrapped)),
        new TpmStruct().raw(Tpm12AuthSession.nonce()),
        authorisation(),
        authorisation());
    TpmStruct keyCertificate = new TpmStruct().raw(Tpm12Enroller.modulus(key));
    keyCertificate.raw(readBytes(out, out.remaining() - Integer.BYTES - RSA_BYTES));
    return Bytes.of(keyCertificate.raw(readBytes(out, out.getInt())).toArray());
  }

  void assertSigned(TpmStruct message, Bytes proof) throws GeneralSecurityException {
    Signature rsa = Signature.getInstance("SHA1withRSA");
    rsa.initVerify(Tpm12Owner.publicKey(Tpm12Enroller.modulus(key)));
    rsa.update(message.toArray());
    assertThat(rsa.verify(proof.toByteArray(), proof.size() - RSA_BYTES, RSA_BYTES))
        .as("the TPM has signed")
        .isTrue();
  }

  private int load(byte[] wrapped) throws IOException {
    return tpm.loadKey(wrapped, credentials.hierarchySecret());
  }

  private Tpm12AuthSession authorisation() throws IOException {
    return tpm.startOiap("key", credentials.keySecret());
  }

  private static long count(ByteBuffer counterValue) {
    return counterValue.getInt(Short.BYTES + Integer.BYTES);
  }
}
