package dev.tagma.internal.usig.daemon;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.Semaphore;

/**
 * The rule that MinBFT's safety rests on: only the next value is certified, it is on disk before
 * its certificate leaves, and only the very same request gets that certificate again. Thread-safe.
 */
final class Counter {
  private final CounterFile file;
  private final Certifier certifier;
  private final int placement;
  private final Semaphore turn = new Semaphore(1, true);

  Counter(CounterFile file, Certifier certifier, int placement) {
    this.placement = placement;
    this.file = file;
    this.certifier = certifier;
  }

  /**
   * Answers the replica.
   *
   * @throws UncheckedIOException if the file could not be written. Nothing is answered after that,
   *     since a sync that follows a failed one can succeed without having written anything
   */
  Answer answer(Request request) {
    if (request.kind() == Request.Kind.VERIFY) {
      return verify(request);
    }
    turn.acquireUninterruptibly();
    Answer answer;
    try {
      answer = request.kind() == Request.Kind.HELLO
          ? hello()
          : create(request.value(), request.subject());
    } catch (Refusal refusal) {
      answer = Answer.failure(Answer.Status.REFUSED, String.valueOf(refusal.getMessage()));
    } catch (IOException e) {
      answer = Answer.failure(Answer.Status.LATER, String.valueOf(e.getMessage()));
    }
    turn.release();
    return answer;
  }

  /** Waits for the UI that is being made, which a TPM could not make again, and starts no other. */
  void stop() {
    turn.acquireUninterruptibly();
    try {
      certifier.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private Answer hello() throws IOException {
    certifier.check(file.last().value());
    byte[] identity = certifier.identity();
    ByteBuffer body = ByteBuffer.allocate(1 + identity.length);
    body.put((byte) (placement | (certifier.isEmulated() ? Placement.EMULATED : 0)))
        .put(identity);
    return new Answer(Answer.Status.DONE, file.last().value(), body.array());
  }

  private Answer create(long value, byte[] subject) throws IOException {
    CounterFile.Entry last = file.last();
    if (value == last.value() + 1) {
      byte[] certificate = certifier.certify(value, subject);
      try {
        file.store(new CounterFile.Entry(value, subject, certificate));
      } catch (IOException e) {
        throw new UncheckedIOException("the counter's file cannot be written", e);
      }
    } else if (value != last.value() || !Arrays.equals(subject, last.subject())) {
      throw new Refusal("it is at " + last.value() + ", and cannot certify this as " + value
          + ". The counter's folder or the replica's log was put back from a copy");
    }
    return new Answer(Answer.Status.DONE, value, file.last().certificate());
  }

  private Answer verify(Request request) {
    boolean valid =
        certifier.verify(request.name(), request.value(), request.subject(), request.proof());
    return new Answer(Answer.Status.DONE, 0, new byte[] {(byte) (valid ? 1 : 0)});
  }
}
