package dev.tagma.internal.usig.tpm;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Watchdog;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.usig.daemon.Sockets;
import dev.tagma.internal.util.Clock;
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

/** Carries commands to a TPM of either version, on a device file or on swtpm's socket. */
final class TpmChannel implements Closeable {
  static final int HEADER_BYTES = 10;

  private static final int MAX_RESPONSE_BYTES = 4096;

  /** The first command is a cheap one. If it is not answered, swtpm is serving someone else. */
  private static final int FIRST_ANSWER_SECONDS = 10;

  /** A chip can take minutes to find an RSA key. */
  private static final int ANSWER_SECONDS = 600;

  private static final long BUSY_MILLIS = 60_000;
  private static final long BUSY_PAUSE_NANOS = 20_000_000;

  private static final int FILE_TYPE = 0xf000;
  private static final int CHARACTER_DEVICE = 0x2000;
  private static final int SOCKET = 0xc000;

  /** A response code other than success. */
  static final class Failure extends IOException {
    final int code;

    Failure(int command, int code) {
      super("the TPM answers command 0x%x with error 0x%x".formatted(command, code));
      this.code = code;
    }
  }

  /** Something that a TPM may be too busy for. */
  interface Attempt<T> {
    T run() throws IOException;
  }

  private final ByteChannel channel;
  private boolean hasAnswered;

  private TpmChannel(ByteChannel channel) {
    this.channel = channel;
  }

  static TpmChannel open(Path path) throws IOException {
    return switch ((int) Files.getAttribute(path, "unix:mode") & FILE_TYPE) {
      case CHARACTER_DEVICE -> new TpmChannel(FileChannel.open(path, READ, WRITE));
      case SOCKET -> new TpmChannel(Sockets.connect(path));
      default -> throw new Refusal(path + " is neither a TPM's device file nor a socket of swtpm");
    };
  }

  /** Repeats an attempt while it fails with a code that says "not now", as a throttled TPM does. */
  static <T> T patiently(Set<Integer> busy, Attempt<T> attempt) throws IOException {
    long deadline = Clock.SYSTEM.elapsedMillis() + BUSY_MILLIS;
    while (true) {
      try {
        return attempt.run();
      } catch (Failure failure) {
        if (!busy.contains(failure.code) || Clock.SYSTEM.elapsedMillis() > deadline) {
          throw failure;
        }
        LockSupport.parkNanos(BUSY_PAUSE_NANOS);
      }
    }
  }

  static byte[] command(int tag, int code, byte[] body) {
    return new Struct()
        .u16(tag)
        .u32(HEADER_BYTES + body.length)
        .u32(code)
        .raw(body)
        .toArray();
  }

  /** Returns what follows the header of a response, if that says that its command succeeded. */
  static ByteBuffer body(int command, byte[] response) throws Failure {
    ByteBuffer in = ByteBuffer.wrap(response);
    if (code(response) != 0) {
      throw new Failure(command, code(response));
    }
    return in.position(HEADER_BYTES).slice();
  }

  /** Returns a command's code, or a response's. */
  static int code(byte[] message) {
    return ByteBuffer.wrap(message).getInt(HEADER_BYTES - Integer.BYTES);
  }

  boolean isSocket() {
    return channel instanceof SocketChannel;
  }

  /** Returns the whole response, whatever its code. */
  byte[] exchange(byte[] command) throws IOException {
    byte[] response = Watchdog.within(
        hasAnswered ? ANSWER_SECONDS : FIRST_ANSWER_SECONDS, channel, () -> transfer(command));
    hasAnswered = true;
    return response;
  }

  /**
   * Linux takes a command in one write, and before 5.0 drops what one read leaves of a response.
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
