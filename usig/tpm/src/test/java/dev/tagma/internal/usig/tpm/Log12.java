package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Struct.take;
import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_ESTABLISH_TRANSPORT;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_RELEASE_TRANSPORT_SIGNED;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm12Pin;
import java.nio.ByteBuffer;
import java.util.List;

/** Works out the log of a TPM 1.2's transport session, whatever it did with counters. */
final class Log12 {
  /** A command on a counter, and the count that it returned. */
  record Step(int ordinal, int countId, long count) {}

  private byte[] digest = new byte[DIGEST_BYTES];

  private Log12() {}

  /** Returns the digest of a session that had a certificate's ticks and nonce. */
  static byte[] of(byte[] subject, List<Step> steps, Bytes certificate) {
    ByteBuffer in = ByteBuffer.wrap(certificate.toByteArray());
    Log12 log = new Log12();
    byte[] established = take(in.duplicate(), 4 + 32 + DIGEST_BYTES);
    int locality = in.getInt();
    byte[] ticks = take(in, 32);
    in.position(established.length);
    log.in(new Struct().u32(ORD_ESTABLISH_TRANSPORT).raw(Tpm12Pin.establishParameters(subject)));
    log.out(ticks, new Struct().u32(0).u32(ORD_ESTABLISH_TRANSPORT).raw(established), locality);
    for (Step step : steps) {
      log.in(new Struct().u32(step.ordinal()).u32(step.countId()));
      Struct answer = new Struct().u32(0).u32(step.ordinal());
      answer.u16(0x000e).u32(Tpm12Pin.LABEL).u32((int) step.count());
      in.get(ticks, Short.BYTES, Long.BYTES);
      log.out(ticks, answer, in.getInt());
    }
    locality = in.getInt();
    Struct released = new Struct().u32(ORD_RELEASE_TRANSPORT_SIGNED);
    log.out(take(in, 32), released.raw(Tpm12Pin.antiReplay(subject)), locality);
    return log.digest;
  }

  /** Returns the TPM_SIGN_INFO around a log. */
  static Struct signInfo(String tag, byte[] subject, byte[] log) {
    Struct info = new Struct().u16(0x0005).raw(Bytes.utf8(tag).toByteArray());
    return info.raw(Tpm12Pin.antiReplay(subject)).sized32(log);
  }

  private void in(Struct parameters) {
    Struct entry = new Struct().raw(digest).u16(0x0010).raw(parameters.sha1());
    digest = entry.raw(new byte[DIGEST_BYTES]).sha1();
  }

  private void out(byte[] ticks, Struct parameters, int locality) {
    Struct entry = new Struct().raw(digest).u16(0x0011).raw(ticks);
    digest = entry.raw(parameters.sha1()).u32(locality).sha1();
  }
}
