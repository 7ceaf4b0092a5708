package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_ESTABLISH_TRANSPORT;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_RELEASE_TRANSPORT_SIGNED;
import static dev.tagma.internal.usig.TpmStruct.readBytes;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.TpmStruct;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * A calculator for the digest of a TPM 1.2's transport log. Unlike the real verifier, it handles
 * any sequence of counter commands.
 */
final class Tpm12TransportLog {
  /** One command on a counter, and the count that the command returned. */
  record Step(int ordinal, int countId, long count) {}

  private byte[] digest = new byte[DIGEST_BYTES];

  private Tpm12TransportLog() {}

  /**
   * Returns the digest of the transport log for a subject and the given commands. The tick counts,
   * localities and nonce are taken from {@code proof}.
   */
  static byte[] digestOf(byte[] subject, List<Step> steps, Bytes proof) {
    ByteBuffer in = ByteBuffer.wrap(proof.toByteArray());
    Tpm12TransportLog log = new Tpm12TransportLog();
    byte[] established = readBytes(in.duplicate(), 4 + 32 + DIGEST_BYTES);
    int locality = in.getInt();
    byte[] ticks = readBytes(in, 32);
    in.position(established.length);
    log.appendLogIn(
        new TpmStruct().u32(ORD_ESTABLISH_TRANSPORT).raw(Tpm12Pin.establishParameters(subject)));
    log.appendLogOut(
        ticks, new TpmStruct().u32(0).u32(ORD_ESTABLISH_TRANSPORT).raw(established), locality);
    for (Step step : steps) {
      log.appendLogIn(new TpmStruct().u32(step.ordinal()).u32(step.countId()));
      TpmStruct answer = new TpmStruct().u32(0).u32(step.ordinal());
      answer.u16(0x000e).u32(Tpm12Pin.COUNTER_LABEL).u32((int) step.count());
      in.get(ticks, Short.BYTES, Long.BYTES);
      log.appendLogOut(ticks, answer, in.getInt());
    }
    locality = in.getInt();
    TpmStruct released = new TpmStruct().u32(ORD_RELEASE_TRANSPORT_SIGNED);
    log.appendLogOut(readBytes(in, 32), released.raw(Tpm12Pin.antiReplay(subject)), locality);
    return log.digest;
  }

  /**
   * Returns the TPM_SIGN_INFO structure that the TPM signs for a transport log's digest. The tag is
   * "TRAN" for a real transport log, and "SIGN" for data from the host.
   */
  static TpmStruct signInfo(String tag, byte[] subject, byte[] log) {
    TpmStruct info = new TpmStruct().u16(0x0005).raw(Bytes.utf8(tag).toByteArray());
    return info.raw(Tpm12Pin.antiReplay(subject)).sized32(log);
  }

  private void appendLogIn(TpmStruct parameters) {
    TpmStruct entry = new TpmStruct().raw(digest).u16(0x0010).raw(parameters.sha1());
    digest = entry.raw(new byte[DIGEST_BYTES]).sha1();
  }

  private void appendLogOut(byte[] ticks, TpmStruct parameters, int locality) {
    TpmStruct entry = new TpmStruct().raw(digest).u16(0x0011).raw(ticks);
    digest = entry.raw(parameters.sha1()).u32(locality).sha1();
  }
}
