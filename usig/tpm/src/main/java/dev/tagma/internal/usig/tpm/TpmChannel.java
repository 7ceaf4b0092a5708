package dev.tagma.internal.usig.tpm;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.ChannelTimeout;
import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import dev.tagma.internal.usig.daemon.UnixSockets;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.FileChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;

/**
 * A channel that carries commands to a TPM 1.2 or 2.0, through a device file or through swtpm's
 * socket.
 */
final class TpmChannel implements Closeable {
  static final int HEADER_BYTES = 10;

  private static final int MAX_RESPONSE_BYTES = 4096;

  /**
   * The timeout for a connection's first command, which is always a quick one. If that command gets
   * no response, swtpm is serving another connection.
   */
  private static final int FIRST_ANSWER_SECONDS = 10;

  /**
   * The timeout for every command after the first. A physical TPM can take minutes to generate an
   * RSA key.
   */
  private static final int ANSWER_SECONDS = 600;

  /** How long a command is retried while the TPM says that it is busy. */
  private static final long BUSY_MILLIS = 60_000;

  private static final long BUSY_PAUSE_NANOS = 20_000_000;

  private static final int FILE_TYPE = 0xf000;
  private static final int CHARACTER_DEVICE = 0x2000;
  private static final int SOCKET = 0xc000;

  /** Thrown when a TPM responds with a code other than success. */
  static final class ErrorResponseException extends IOException {
    final int code;

    ErrorResponseException(int command, int code) {
      super("the TPM answers command 0x%x with error 0x%x".formatted(command, code));
      this.code = code;
    }
  }

  /**
   * One or more TPM commands that can be run again if they fail, for example because the TPM is
   * busy.
   */
  interface Attempt<T> {
    T run() throws IOException;
  }

  private final ByteChannel channel;
  private boolean hasAnswered;

  private TpmChannel(ByteChannel channel) {
    this.channel = channel;
  }

  static boolean isSocket(Path path) throws IOException {
    return fileType(path) == SOCKET;
  }

  private static int fileType(Path path) throws IOException {
    return (int) Files.getAttribute(path, "unix:mode") & FILE_TYPE;
  }

  static TpmChannel open(Path path) throws IOException {
    return switch (fileType(path)) {
      case CHARACTER_DEVICE -> new TpmChannel(FileChannel.open(path, READ, WRITE));
      case SOCKET -> new TpmChannel(UnixSockets.connect(path));
      default ->
        throw new CounterRefusedException(
            path + " is neither a TPM's device file nor a socket of swtpm");
    };
  }

  /**
   * Repeats an attempt while it fails with one of the {@code busy} response codes, as it does on a
   * throttled TPM. Gives up after {@link #BUSY_MILLIS}.
   */
  static <T> T retryWhileBusy(Set<Integer> busy, Attempt<T> attempt) throws IOException {
    long deadline = Clock.SYSTEM.elapsedMillis() + BUSY_MILLIS;
    while (true) {
      try {
        return attempt.run();
      } catch (ErrorResponseException failure) {
        if (!busy.contains(failure.code) || Clock.SYSTEM.elapsedMillis() > deadline) {
          throw failure;
        }
        LockSupport.parkNanos(BUSY_PAUSE_NANOS);
      }
    }
  }

  static byte[] command(int tag, int code, byte[] body) {
    return new TpmStruct()
        .u16(tag)
        .u32(HEADER_BYTES + body.length)
        .u32(code)
        .raw(body)
        .toArray();
  }

  /**
   * Returns the part of a response that follows its header.
   *
   * @throws ErrorResponseException if the header has an error code
   */
  static ByteBuffer body(int command, byte[] response) throws ErrorResponseException {
    ByteBuffer in = ByteBuffer.wrap(response);
    if (code(response) != 0) {
      throw new ErrorResponseException(command, code(response));
    }
    return in.position(HEADER_BYTES).slice();
  }

  /**
   * Returns the code in a message's header: the command code of a command, or the response code of
   * a response.
   */
  static int code(byte[] message) {
    return ByteBuffer.wrap(message).getInt(HEADER_BYTES - Integer.BYTES);
  }

  boolean isSocket() {
    return channel instanceof SocketChannel;
  }

  /** Sends a command and returns the whole response, even if the response has an error code. */
  byte[] exchange(byte[] command) throws IOException {
    byte[] response = ChannelTimeout.within(
        hasAnswered ? ANSWER_SECONDS : FIRST_ANSWER_SECONDS, channel, () -> transfer(command));
    hasAnswered = true;
    return response;
  }

  /**
   * Writes a command and reads its response, each with one buffer for the whole message. Linux
   * needs a command in a single write, and before version 5.0 it drops whatever the first read
   * leaves of a response.
   */
  private byte[] transfer(byte[] command) throws IOException {
    for (ByteBuffer out = ByteBuffer.wrap(command); out.hasRemaining(); ) {
      channel.write(out);
    }
    ByteBuffer in = ByteBuffer.allocate(MAX_RESPONSE_BYTES);
    while (in.position() < HEADER_BYTES || in.position() < in.getInt(2)) {
      if (channel.read(in) <= 0) {
        throw new IOException("the TPM's answer breaks off");
      }
    }
    if (in.position() != in.getInt(2)) {
      throw new IOException("the answer is not a TPM's");
    }
    return Arrays.copyOf(in.array(), in.position());
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }
}
