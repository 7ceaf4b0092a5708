package dev.tagma.internal.usig.daemon;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.Semaphore;

/**
 * The trusted counter itself, which enforces the rules that MinBFT's safety rests on. It certifies
 * only the next value, it syncs each USIG certificate to disk before returning it, and it returns a
 * certificate again only for the same value and subject. Thread-safe.
 *
 * <p>See section 2 of the MinBFT paper (Veronese and others, 2013). The paper's prototype does not
 * keep its counter across a reboot (section 6), whereas this counter does.
 */
final class DurableCounter {
  private final CounterFile file;
  private final Certifier certifier;
  private final int placement;
  /**
   * Admits one HELLO or CREATE request at a time. After a failed write or a {@link #stop} it is
   * deliberately never released.
   */
  private final Semaphore requestPermit = new Semaphore(1, true);

  DurableCounter(CounterFile file, Certifier certifier, int placement) {
    this.placement = placement;
    this.file = file;
    this.certifier = certifier;
  }

  /**
   * Carries out one request of the replica, and returns the answer.
   *
   * @throws UncheckedIOException if the counter's file could not be written. No HELLO or CREATE
   *     request is answered after that, because a sync that follows a failed sync can succeed
   *     without having written anything
   */
  CounterAnswer answer(CounterRequest request) {
    if (request.kind() == CounterRequest.Kind.VERIFY) {
      return verify(request);
    }
    requestPermit.acquireUninterruptibly();
    CounterAnswer answer;
    try {
      answer = request.kind() == CounterRequest.Kind.HELLO
          ? hello()
          : create(request.value(), request.subject());
    } catch (CounterRefusedException refusal) {
      answer =
          CounterAnswer.failure(CounterAnswer.Status.REFUSED, String.valueOf(refusal.getMessage()));
    } catch (IOException e) {
      answer =
          CounterAnswer.failure(CounterAnswer.Status.RETRY_LATER, String.valueOf(e.getMessage()));
    }
    requestPermit.release();
    return answer;
  }

  /**
   * Waits until any USIG certificate in progress is stored, blocks further HELLO and CREATE
   * requests, and closes the certifier. Exiting earlier could lose the certificate, since a TPM
   * cannot make it again.
   */
  void stop() {
    requestPermit.acquireUninterruptibly();
    try {
      certifier.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private CounterAnswer hello() throws IOException {
    certifier.checkCanContinueAfter(file.last().value());
    byte[] identity = certifier.identity();
    ByteBuffer body = ByteBuffer.allocate(1 + identity.length);
    body.put((byte) (placement | (certifier.isEmulated() ? PlacementFlags.EMULATED : 0)))
        .put(identity);
    return new CounterAnswer(CounterAnswer.Status.DONE, file.last().value(), body.array());
  }

  private CounterAnswer create(long value, byte[] subject) throws IOException {
    CounterFile.StoredCertificate last = file.last();
    if (value == last.value() + 1) {
      byte[] proof = certifier.certify(value, subject);
      try {
        file.store(new CounterFile.StoredCertificate(value, subject, proof));
      } catch (IOException e) {
        throw new UncheckedIOException("the counter's file cannot be written", e);
      }
    } else if (value != last.value() || !Arrays.equals(subject, last.subject())) {
      throw new CounterRefusedException("it is at " + last.value() + ", and cannot certify this as "
          + value + ". The counter's folder or the replica's log was put back from a copy");
    }
    return new CounterAnswer(CounterAnswer.Status.DONE, value, file.last().proof());
  }

  private CounterAnswer verify(CounterRequest request) {
    boolean valid = certifier.verify(
        request.name(), request.value(), request.subject(), request.proofOrToken());
    return new CounterAnswer(CounterAnswer.Status.DONE, 0, new byte[] {(byte) (valid ? 1 : 0)});
  }
}
