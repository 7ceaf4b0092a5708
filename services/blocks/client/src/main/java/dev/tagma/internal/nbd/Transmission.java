package dev.tagma.internal.nbd;

import dev.tagma.internal.blocks.client.Failure;
import dev.tagma.internal.gateway.Reservations.Reservation;
import dev.tagma.internal.gateway.Reservations.Use;
import dev.tagma.internal.util.Warnings;
import java.nio.ByteBuffer;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;

/**
 * A connection's second phase. Its commands are answered in any order. Each takes up room until its
 * reply has been sent, in the connection and in the memory that all connections share. Without room
 * the socket is not read.
 */
final class Transmission {
  static final int MAX_PAYLOAD_BYTES = maxPayloadBytes(Runtime.getRuntime().maxMemory());
  static final int MAX_PENDING = 256;

  private static final int MAX_PENDING_BYTES = 16 << 20;

  /** What a command counts for beyond its payload. */
  private static final int OVERHEAD_BYTES = 4096;

  private static final int REQUEST_MAGIC = 0x25609513;
  private static final int REPLY_MAGIC = 0x67446698;
  private static final int REQUEST_BYTES = 28;

  private static final int CMD_READ = 0;
  private static final int CMD_WRITE = 1;
  private static final int CMD_DISC = 2;
  private static final int CMD_FLUSH = 3;
  private static final int CMD_TRIM = 4;
  private static final int CMD_WRITE_ZEROES = 6;

  private static final int FLAG_FUA = 1;
  private static final int FLAG_NO_HOLE = 2;

  private static final int EPERM = 1;
  private static final int EIO = 5;
  private static final int EINVAL = 22;
  private static final int ENOSPC = 28;

  private static final byte[] NOTHING = {};

  /** What all of a gateway's connections have in common. */
  record Context(Exports exports, Executor loop, Warnings warnings) {}

  private record Command(int flags, int type, long cookie, long offset, long length) {
    boolean changes() {
      return type == CMD_WRITE || type == CMD_TRIM || type == CMD_WRITE_ZEROES;
    }

    int cost() {
      return OVERHEAD_BYTES
          + (type == CMD_READ || type == CMD_WRITE ? (int) Math.min(length, MAX_PAYLOAD_BYTES) : 0);
    }
  }

  private final Wire wire;
  private final String volume;
  private final Context context;
  private final Exports exports;
  private int pending;
  private long pendingBytes;
  private boolean listening;
  private boolean ending;

  Transmission(Wire wire, String volume, Context context) {
    this.wire = wire;
    this.volume = volume;
    this.context = context;
    exports = context.exports();
  }

  /**
   * Returns the largest read or write to advertise. One is held whole, so that a failed read can be
   * answered with an error. Clients that do not ask assume 32 MiB, which fits with -Xmx96m.
   */
  static int maxPayloadBytes(long heapBytes) {
    return heapBytes >= 84 << 20 ? 32 << 20 : (int) Long.highestOneBit(heapBytes / 8);
  }

  void start() {
    wire.atEndOfInput(this::end);
    resume();
  }

  /** Reads the next command, if there is room for it. */
  private void resume() {
    if (ending && pending == 0) {
      wire.close();
    } else if (!ending && !listening && pending < MAX_PENDING && pendingBytes < MAX_PENDING_BYTES) {
      listening = true;
      wire.expect(REQUEST_BYTES, this::take);
    }
  }

  private void take(ByteBuffer header) {
    int magic = header.getInt();
    Command command = new Command(
        header.getChar(),
        header.getChar(),
        header.getLong(),
        header.getLong(),
        Integer.toUnsignedLong(header.getInt()));
    if (magic != REQUEST_MAGIC) {
      wire.reject("it sent something other than a command");
    } else if (command.type() == CMD_DISC) {
      end();
    } else if (command.type() != CMD_WRITE) {
      wire.reserve(Use.REPLY, command.cost(), memory -> serve(command, NOTHING, memory));
    } else if (command.length() > MAX_PAYLOAD_BYTES) {
      wire.reject("it wrote more than " + MAX_PAYLOAD_BYTES + " bytes at once");
    } else {
      wire.reserve(
          Use.REQUEST,
          command.cost(),
          memory -> wire.expectReserved(
              (int) command.length(), payload -> serve(command, payload, memory)));
    }
  }

  /** What is outstanding is still done, and answered. */
  private void end() {
    ending = true;
    resume();
  }

  private void serve(Command command, byte[] payload, Reservation memory) {
    // Otherwise clients that come and go during an outage would fill the heap.
    memory.outliveConnection();
    pending++;
    pendingBytes += command.cost();
    int error = refusal(command);
    // Every write that was answered is on disk, so neither a flush nor FUA has anything to add.
    if (error != 0 || command.type() == CMD_FLUSH) {
      reply(command, memory, error, NOTHING);
    } else {
      forward(command, payload, memory);
    }
    listening = false;
    resume();
  }

  private int refusal(Command command) {
    int type = command.type();
    int allowedFlags = FLAG_FUA | (type == CMD_WRITE_ZEROES ? FLAG_NO_HOLE : 0);
    if ((command.flags() & ~allowedFlags) != 0
        || !(command.changes()
            || type == CMD_FLUSH
            || (type == CMD_READ && command.length() <= MAX_PAYLOAD_BYTES))) {
      return EINVAL;
    }
    if (command.changes() && exports.isReadOnly()) {
      return EPERM;
    }
    if (!exports.catalogue().holds(volume, command.offset(), command.length())) {
      return type == CMD_WRITE || type == CMD_WRITE_ZEROES ? ENOSPC : EINVAL;
    }
    return 0;
  }

  private void forward(Command command, byte[] payload, Reservation memory) {
    byte[] result = command.type() == CMD_READ ? new byte[(int) command.length()] : NOTHING;
    Runnable then = () -> finished(command, memory, 0, result);
    Consumer<Failure> otherwise = why -> {
      context.warnings().warn("a command on volume '" + volume + "' failed: " + why.reason());
      finished(command, memory, why.isDenied() ? EPERM : EIO, NOTHING);
    };
    switch (command.type()) {
      case CMD_READ -> exports.read(volume, command.offset(), result, then, otherwise);
      case CMD_WRITE -> exports.write(volume, command.offset(), payload, then, otherwise);
      default -> exports.zero(volume, command.offset(), command.length(), then, otherwise);
    }
  }

  /** May be called on any thread. */
  private void finished(Command command, Reservation memory, int error, byte[] result) {
    try {
      context.loop().execute(() -> reply(command, memory, error, result));
    } catch (RejectedExecutionException closed) {
      // The gateway has closed this connection already.
    }
  }

  private void reply(Command command, Reservation memory, int error, byte[] result) {
    Runnable whenSent = () -> {
      memory.release();
      pending--;
      pendingBytes -= command.cost();
      resume();
    };
    wire.sendReserved(
        whenSent,
        ByteBuffer.allocate(16)
            .putInt(REPLY_MAGIC)
            .putInt(error)
            .putLong(command.cookie())
            .array(),
        result);
  }
}
