package dev.tagma.internal.nbd;

import dev.tagma.internal.blocks.client.BlockFailure;
import dev.tagma.internal.blocks.session.VolumeAccess;
import dev.tagma.internal.gateway.memory.MemoryReservations.Reservation;
import dev.tagma.internal.gateway.memory.MemoryReservations.Use;
import dev.tagma.internal.text.RateLimitedLogger;
import java.nio.ByteBuffer;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;

/**
 * The transmission phase of an NBD connection, which runs the client's commands and answers them in
 * any order. Until its reply has been sent, a command counts against the connection's limits and
 * against the memory that all connections share. While either is exhausted, the socket is not read.
 */
final class NbdTransmission {
  static final int MAX_PAYLOAD_BYTES = maxPayloadBytes(Runtime.getRuntime().maxMemory());
  static final int MAX_PENDING = 256;

  private static final int MAX_PENDING_BYTES = 16 << 20;

  /** The memory that is charged for each command in addition to its payload. */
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

  /** The objects that all of a gateway's connections share. */
  record Context(VolumeAccess exports, Executor loop, RateLimitedLogger warnings) {}

  private record Command(int flags, int type, long cookie, long offset, long length) {
    boolean isModifying() {
      return type == CMD_WRITE || type == CMD_TRIM || type == CMD_WRITE_ZEROES;
    }

    int memoryCost() {
      return OVERHEAD_BYTES
          + (type == CMD_READ || type == CMD_WRITE ? (int) Math.min(length, MAX_PAYLOAD_BYTES) : 0);
    }
  }

  private final NbdSocket socket;
  private final String volume;
  private final Context context;
  private final VolumeAccess exports;
  private int pending;
  private long pendingBytes;
  private boolean isReadingCommand;
  private boolean isDisconnecting;

  NbdTransmission(NbdSocket socket, String volume, Context context) {
    this.socket = socket;
    this.volume = volume;
    this.context = context;
    exports = context.exports();
  }

  /**
   * Returns the largest read or write to advertise. A payload is held in memory whole, so that a
   * failed read can still be answered with an error.
   *
   * <p>The limit is 32 MiB if the heap has at least 84 MiB, as with -Xmx96m, because clients that
   * do not ask assume that limit. Otherwise it is an eighth of the heap, rounded down to a power of
   * two: for example, 4 MiB for a heap of 61 MiB.
   */
  static int maxPayloadBytes(long heapBytes) {
    return heapBytes >= 84 << 20 ? 32 << 20 : (int) Long.highestOneBit(heapBytes / 8);
  }

  void start() {
    socket.atEndOfInput(this::beginDisconnect);
    resume();
  }

  /**
   * Reads the next command if the connection's limits allow it. After a disconnect, it closes the
   * socket once the last reply has been sent.
   */
  private void resume() {
    if (isDisconnecting && pending == 0) {
      socket.close();
    } else if (!isDisconnecting
        && !isReadingCommand
        && pending < MAX_PENDING
        && pendingBytes < MAX_PENDING_BYTES) {
      isReadingCommand = true;
      socket.expect(REQUEST_BYTES, this::handleCommandHeader);
    }
  }

  private void handleCommandHeader(ByteBuffer header) {
    int magic = header.getInt();
    Command command = new Command(
        header.getChar(),
        header.getChar(),
        header.getLong(),
        header.getLong(),
        Integer.toUnsignedLong(header.getInt()));
    if (magic != REQUEST_MAGIC) {
      socket.reject("it sent something other than a command");
    } else if (command.type() == CMD_DISC) {
      beginDisconnect();
    } else if (command.type() != CMD_WRITE) {
      socket.reserve(Use.REPLY, command.memoryCost(), memory -> serve(command, NOTHING, memory));
    } else if (command.length() > MAX_PAYLOAD_BYTES) {
      socket.reject("it wrote more than " + MAX_PAYLOAD_BYTES + " bytes at once");
    } else {
      socket.reserve(
          Use.REQUEST,
          command.memoryCost(),
          memory -> socket.expectReserved(
              (int) command.length(), payload -> serve(command, payload, memory)));
    }
  }

  /**
   * Stops reading commands. The outstanding commands are still carried out and answered before the
   * socket closes.
   */
  private void beginDisconnect() {
    isDisconnecting = true;
    resume();
  }

  private void serve(Command command, byte[] payload, Reservation memory) {
    // The memory stays reserved until the store has finished the command, even if the connection
    // closes. Otherwise clients that come and go during an outage would fill the heap.
    memory.outliveConnection();
    pending++;
    pendingBytes += command.memoryCost();
    int error = validate(command);
    // Every write that has been answered is already on disk, so a flush and the FUA flag need no
    // work.
    if (error != 0 || command.type() == CMD_FLUSH) {
      reply(command, memory, error, NOTHING);
    } else {
      forward(command, payload, memory);
    }
    isReadingCommand = false;
    resume();
  }

  /** Returns the NBD error number with which to refuse a command, or 0 if the command is valid. */
  private int validate(Command command) {
    int type = command.type();
    int allowedFlags = FLAG_FUA | (type == CMD_WRITE_ZEROES ? FLAG_NO_HOLE : 0);
    if ((command.flags() & ~allowedFlags) != 0
        || !(command.isModifying()
            || type == CMD_FLUSH
            || (type == CMD_READ && command.length() <= MAX_PAYLOAD_BYTES))) {
      return EINVAL;
    }
    if (command.isModifying() && exports.isReadOnly()) {
      return EPERM;
    }
    if (!exports.catalogue().contains(volume, command.offset(), command.length())) {
      return type == CMD_WRITE || type == CMD_WRITE_ZEROES ? ENOSPC : EINVAL;
    }
    return 0;
  }

  private void forward(Command command, byte[] payload, Reservation memory) {
    byte[] result = command.type() == CMD_READ ? new byte[(int) command.length()] : NOTHING;
    Runnable then = () -> finished(command, memory, 0, result);
    Consumer<BlockFailure> otherwise = why -> {
      context.warnings().warn("a command on volume '" + volume + "' failed: " + why.reason());
      finished(command, memory, why.isDenied() ? EPERM : EIO, NOTHING);
    };
    switch (command.type()) {
      case CMD_READ -> exports.read(volume, command.offset(), result, then, otherwise);
      case CMD_WRITE -> exports.write(volume, command.offset(), payload, then, otherwise);
      default -> exports.zero(volume, command.offset(), command.length(), then, otherwise);
    }
  }

  /**
   * Passes a command's result to the gateway's thread, which sends the reply. It may be called on
   * any thread.
   */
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
      pendingBytes -= command.memoryCost();
      resume();
    };
    socket.sendReserved(
        whenSent,
        ByteBuffer.allocate(16)
            .putInt(REPLY_MAGIC)
            .putInt(error)
            .putLong(command.cookie())
            .array(),
        result);
  }
}
