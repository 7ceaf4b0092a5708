package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.TpmStruct.readBytes;

import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.TpmStruct;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * A logged transport session of a TPM 1.2. It collects the fields of the TPM's responses that make
 * up the proof for {@link Tpm12Pin}.
 */
final class Tpm12TransportSession {
  private static final int ORD_EXECUTE_TRANSPORT = 0xe7;
  private static final int TAG_ONE_SESSION = 0x00c2;
  private static final int NO_KEY = 0x40000003;

  private final Tpm12Connection tpm;
  private final Tpm12AuthSession session;
  private final TpmStruct proof = new TpmStruct();

  Tpm12TransportSession(Tpm12Connection tpm, byte[] subject) throws IOException {
    this.tpm = tpm;
    TpmStruct parameters = new TpmStruct().raw(Tpm12Pin.establishParameters(subject));
    ByteBuffer out = tpm.flushingIfFull(
        Tpm12Connection.RT_TRANSPORT,
        () -> tpm.call(Tpm12Pin.ORD_ESTABLISH_TRANSPORT, List.of(NO_KEY), parameters));
    int handle = out.getInt();
    byte[] nonce = readBytes(
        out.duplicate().position(out.limit() - Tpm12Pin.DIGEST_BYTES), Tpm12Pin.DIGEST_BYTES);
    session = new Tpm12AuthSession(handle, "transport", Tpm12Pin.sessionSecret(subject), nonce);
    proof.raw(readBytes(out, out.remaining()));
  }

  int handle() {
    return session.handle;
  }

  /**
   * Runs a command that names no key within this session. The TPM adds the command to the transport
   * log even if the command fails.
   */
  ByteBuffer execute(int ordinal, TpmStruct parameters, Tpm12AuthSession... sessions)
      throws IOException {
    byte[] wrapped = Tpm12Connection.command(ordinal, List.of(), parameters, sessions);
    byte[] digest = new TpmStruct()
        .u32(ORD_EXECUTE_TRANSPORT)
        .u32(wrapped.length)
        .raw(new TpmStruct().u32(ordinal).raw(parameters.toArray()).sha1())
        .sha1();
    byte[] body =
        new TpmStruct().sized32(wrapped).raw(session.authorise(digest, true)).toArray();
    ByteBuffer out = TpmChannel.body(
        ORD_EXECUTE_TRANSPORT,
        tpm.exchange(TpmChannel.command(TAG_ONE_SESSION, ORD_EXECUTE_TRANSPORT, body)));
    proof.raw(readBytes(out, Long.BYTES + Integer.BYTES));
    byte[] response = readBytes(out, out.getInt());
    session.readNextNonce(out);
    return Tpm12Connection.output(ordinal, response, sessions);
  }

  /**
   * Has the TPM sign the transport log with a key, which ends the session, and returns the finished
   * proof.
   */
  byte[] release(int key, Tpm12AuthSession keySession, byte[] subject) throws IOException {
    ByteBuffer out = tpm.call(
        Tpm12Pin.ORD_RELEASE_TRANSPORT_SIGNED,
        List.of(key),
        new TpmStruct().raw(Tpm12Pin.antiReplay(subject)),
        keySession,
        session);
    proof.raw(readBytes(out, out.remaining() - Integer.BYTES - Tpm12Pin.RSA_BYTES));
    return proof.raw(readBytes(out, out.getInt())).toArray();
  }
}
