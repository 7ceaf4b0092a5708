package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Struct.take;
import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_INCREMENT_COUNTER;
import static dev.tagma.internal.usig.Tpm12Pin.RSA_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm12Pin;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.Signature;
import java.util.ArrayList;
import java.util.List;

/** A host that has all the secrets of its TPM 1.2, and sends it any command it likes. */
final class Host12 {
  private static final int ORD_OIAP = 0x0a;
  private static final int ORD_CERTIFY_KEY = 0x32;
  private static final int ORD_SIGN = 0x3c;

  final Tpm12 tpm;
  final Tpm12Enroller enroller;

  private final TpmAccess access;
  private byte[] key;
  private int keyHandle;

  Host12(TpmChannel channel, TpmAccess access) throws IOException {
    this.access = access;
    tpm = new Tpm12(channel);
    enroller = new Tpm12Enroller(tpm, Rig.PASSWORDS);
    use(access.key().toByteArray());
  }

  /** Signs with this wrapped key from now on. */
  void use(byte[] wrapped) throws IOException {
    key = wrapped.clone();
    keyHandle = load(wrapped);
  }

  long count(int countId) throws IOException {
    return count(tpm.call(Tpm12Chip.ORD_READ_COUNTER, List.of(), new Struct().u32(countId)));
  }

  /** Goes through the real construction. */
  Bytes ui(byte[] subject, int countId) throws IOException, GeneralSecurityException {
    return session(subject, countId, ORD_INCREMENT_COUNTER);
  }

  /** Runs commands on a counter in one logged session, whose log the key must then have signed. */
  Bytes session(byte[] subject, int countId, int... ordinals)
      throws IOException, GeneralSecurityException {
    Transport12 transport = new Transport12(tpm, subject);
    List<Log12.Step> steps = new ArrayList<>();
    for (int ordinal : ordinals) {
      Struct counter = new Struct().u32(countId);
      ByteBuffer out = ordinal == ORD_INCREMENT_COUNTER
          ? transport.execute(ordinal, counter, authorisation())
          : transport.execute(ordinal, counter);
      steps.add(new Log12.Step(ordinal, countId, count(out)));
    }
    Bytes certificate = Bytes.of(transport.release(keyHandle, authorisation(), subject));
    assertSigned(
        Log12.signInfo("TRAN", subject, Log12.of(subject, steps, certificate)), certificate);
    return certificate;
  }

  /**
   * Returns a certificate with the signature of a TPM_Sign in place of its own. The command's nonce
   * is the subject's, since a key of the INFO scheme signs that too.
   */
  Bytes signAgain(Bytes certificate, byte[] subject, byte[] data) throws IOException {
    ByteBuffer session = tpm.call(ORD_OIAP, List.of(), new Struct());
    Struct body = new Struct().u32(keyHandle).sized32(data).u32(session.getInt());
    byte[] tail = new Struct().raw(Tpm12Pin.antiReplay(subject)).u8(0).toArray();
    Struct covered = new Struct().raw(new Struct().u32(ORD_SIGN).sized32(data).sha1());
    covered.raw(take(session, DIGEST_BYTES)).raw(tail);
    body.raw(tail).raw(Auth12.hmac(access.keySecret(), covered));
    ByteBuffer out =
        TpmChannel.body(ORD_SIGN, tpm.exchange(TpmChannel.command(0xc2, ORD_SIGN, body.toArray())));
    return certificate
        .slice(0, certificate.size() - RSA_BYTES)
        .concat(Bytes.of(take(out, out.getInt())));
  }

  /** Has the key vouch for another, as no identity key does for one that can migrate. */
  Bytes vouchFor(byte[] wrapped) throws IOException {
    ByteBuffer out = tpm.call(
        ORD_CERTIFY_KEY,
        List.of(keyHandle, load(wrapped)),
        new Struct().raw(Auth12.nonce()),
        authorisation(),
        authorisation());
    Struct certificate = new Struct().raw(Tpm12Enroller.modulus(key));
    certificate.raw(take(out, out.remaining() - Integer.BYTES - RSA_BYTES));
    return Bytes.of(certificate.raw(take(out, out.getInt())).toArray());
  }

  void assertSigned(Struct message, Bytes certificate) throws GeneralSecurityException {
    Signature rsa = Signature.getInstance("SHA1withRSA");
    rsa.initVerify(Owner12.publicKey(Tpm12Enroller.modulus(key)));
    rsa.update(message.toArray());
    assertThat(rsa.verify(certificate.toByteArray(), certificate.size() - RSA_BYTES, RSA_BYTES))
        .as("the TPM has signed")
        .isTrue();
  }

  private int load(byte[] wrapped) throws IOException {
    return tpm.loadKey(wrapped, access.hierarchySecret());
  }

  private Auth12 authorisation() throws IOException {
    return tpm.oiap("key", access.keySecret());
  }

  private static long count(ByteBuffer counterValue) {
    return counterValue.getInt(Short.BYTES + Integer.BYTES);
  }
}
