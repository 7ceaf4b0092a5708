package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Struct.take;

import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm12Pin;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;

/** A logged transport session of a TPM 1.2, which collects a certificate as it goes. */
final class Transport12 {
  private static final int ORD_EXECUTE_TRANSPORT = 0xe7;
  private static final int TAG_ONE_SESSION = 0x00c2;
  private static final int NO_KEY = 0x40000003;

  private final Tpm12 tpm;
  private final Auth12 session;
  private final Struct certificate = new Struct();

  Transport12(Tpm12 tpm, byte[] subject) throws IOException {
    this.tpm = tpm;
    Struct parameters = new Struct().raw(Tpm12Pin.establishParameters(subject));
    ByteBuffer out = tpm.withRoom(
        Tpm12.RT_TRANSPORT,
        () -> tpm.call(Tpm12Pin.ORD_ESTABLISH_TRANSPORT, List.of(NO_KEY), parameters));
    int handle = out.getInt();
    byte[] nonce =
        take(out.duplicate().position(out.limit() - Tpm12Pin.DIGEST_BYTES), Tpm12Pin.DIGEST_BYTES);
    session = new Auth12(handle, "transport", Tpm12Pin.sessionSecret(subject), nonce);
    certificate.raw(take(out, out.remaining()));
  }

  int handle() {
    return session.handle;
  }

  /** Runs a command that names no key. It is logged, also if it fails. */
  ByteBuffer execute(int ordinal, Struct parameters, Auth12... sessions) throws IOException {
    byte[] wrapped = Tpm12.command(ordinal, List.of(), parameters, sessions);
    byte[] digest = new Struct()
        .u32(ORD_EXECUTE_TRANSPORT)
        .u32(wrapped.length)
        .raw(new Struct().u32(ordinal).raw(parameters.toArray()).sha1())
        .sha1();
    byte[] body =
        new Struct().sized32(wrapped).raw(session.authorise(digest, true)).toArray();
    ByteBuffer out = TpmChannel.body(
        ORD_EXECUTE_TRANSPORT,
        tpm.exchange(TpmChannel.command(TAG_ONE_SESSION, ORD_EXECUTE_TRANSPORT, body)));
    certificate.raw(take(out, Long.BYTES + Integer.BYTES));
    byte[] response = take(out, out.getInt());
    session.follow(out);
    return Tpm12.output(ordinal, response, sessions);
  }

  /** Has the log signed, which ends the session, and returns the certificate. */
  byte[] release(int key, Auth12 keySession, byte[] subject) throws IOException {
    ByteBuffer out = tpm.call(
        Tpm12Pin.ORD_RELEASE_TRANSPORT_SIGNED,
        List.of(key),
        new Struct().raw(Tpm12Pin.antiReplay(subject)),
        keySession,
        session);
    certificate.raw(take(out, out.remaining() - Integer.BYTES - Tpm12Pin.RSA_BYTES));
    return certificate.raw(take(out, out.getInt())).toArray();
  }
}
