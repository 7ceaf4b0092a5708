package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * A counter's answer. On the wire it follows the request's subject, by which the replica tells it
 * from an answer to its last life that a vchan still held.
 *
 * @param value the last value that was given out, in answer to a greeting
 * @param body the counter's identity, a certificate, a verdict, or the reason for a failure
 */
@SuppressWarnings("ArrayRecordComponent") // Answers are never compared.
public record Answer(Status status, long value, byte[] body) {
  /** How a request ended. */
  public enum Status {
    DONE('D'),
    /** It may succeed if it is repeated. */
    LATER('L'),
    /** It never will. */
    REFUSED('R');

    private final char code;

    Status(char code) {
      this.code = code;
    }
  }

  static Answer failure(Status status, String reason) {
    return new Answer(status, 0, reason.getBytes(UTF_8));
  }

  /** Reads what follows the subject. */
  public static Answer read(DataInputStream in) throws IOException {
    int code = in.readByte();
    for (Status status : Status.values()) {
      if (status.code == code) {
        Answer answer = new Answer(status, in.readLong(), new byte[in.readUnsignedShort()]);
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
