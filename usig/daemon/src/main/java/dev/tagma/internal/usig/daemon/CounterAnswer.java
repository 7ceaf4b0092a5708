package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * A trusted counter's answer to a {@link CounterRequest}. On the wire, the request's subject
 * precedes the answer. That lets a restarted replica tell the answer from stale answers that a Xen
 * vchan still holds for the replica's previous process.
 *
 * @param value the last counter value that was certified, in a successful answer to HELLO or CREATE
 * @param body for HELLO, the placement flags and the counter's identity; for CREATE, the proof; for
 *     VERIFY, one byte that is 1 if the proof is valid; and for any failure, its reason as text
 */
@SuppressWarnings("ArrayRecordComponent") // Answers are never compared.
public record CounterAnswer(Status status, long value, byte[] body) {
  /** The outcome of a request. */
  public enum Status {
    DONE('D'),
    /** The request failed, but may succeed if it is repeated. */
    RETRY_LATER('L'),
    /** The request failed, and repeating it will not help. */
    REFUSED('R');

    private final char code;

    Status(char code) {
      this.code = code;
    }
  }

  static CounterAnswer failure(Status status, String reason) {
    return new CounterAnswer(status, 0, reason.getBytes(UTF_8));
  }

  /** Reads an answer from a stream whose echoed subject the caller has already read. */
  public static CounterAnswer read(DataInputStream in) throws IOException {
    int code = in.readByte();
    for (Status status : Status.values()) {
      if (status.code == code) {
        CounterAnswer answer =
            new CounterAnswer(status, in.readLong(), new byte[in.readUnsignedShort()]);
        in.readFully(answer.body);
        return answer;
      }
    }
    throw new IOException("the answer is of no known kind");
  }

  byte[] encode(byte[] subject) {
    ByteBuffer out = ByteBuffer.allocate(subject.length + 1 + Long.BYTES + 2 + body.length);
    out.put(subject).put((byte) status.code).putLong(value);
    return out.putShort((short) body.length).put(body).array();
  }
}
