package dev.tagma.internal.nbd;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.session.VolumeAccess;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * The handshake phase of an NBD connection, in which the client can list the exports and then
 * chooses one.
 */
final class NbdNegotiation {
  private static final long NBDMAGIC = 0x4e42444d41474943L;
  static final long IHAVEOPT = 0x49484156454F5054L;
  private static final long REPLY_MAGIC = 0x3e889045565a9L;

  static final int FLAG_FIXED_NEWSTYLE = 1;
  private static final int FLAG_NO_ZEROES = 2;
  private static final int PADDING_BYTES = 124;

  static final int OPT_EXPORT_NAME = 1;
  static final int OPT_ABORT = 2;
  private static final int OPT_LIST = 3;
  static final int OPT_STARTTLS = 5;
  private static final int OPT_INFO = 6;
  private static final int OPT_GO = 7;

  static final int REP_ACK = 1;
  private static final int REP_SERVER = 2;
  private static final int REP_INFO = 3;
  private static final int REP_ERR_UNSUP = 0x80000001;
  static final int REP_ERR_INVALID = 0x80000003;
  private static final int REP_ERR_UNKNOWN = 0x80000006;

  /**
   * The length of the type field in an NBD_INFO_EXPORT reply. That type is 0, so the field is
   * written as zero bytes.
   */
  private static final int INFO_EXPORT_TYPE_BYTES = 2;

  private static final short INFO_BLOCK_SIZE = 3;

  private static final int FLAG_HAS_FLAGS = 1;
  private static final int FLAG_READ_ONLY = 1 << 1;
  private static final int FLAG_SEND_FLUSH = 1 << 2;
  private static final int FLAG_SEND_FUA = 1 << 3;
  private static final int FLAG_SEND_TRIM = 1 << 5;
  private static final int FLAG_SEND_WRITE_ZEROES = 1 << 6;
  private static final int FLAG_CAN_MULTI_CONN = 1 << 8;

  static final int OPTION_HEADER_BYTES = 16;
  private static final int MAX_OPTION_BYTES = 64 << 10;

  private final NbdSocket socket;
  private final VolumeAccess exports;
  private final Consumer<String> onExportChosen;
  /**
   * Whether the reply to NBD_OPT_EXPORT_NAME ends in 124 zeros, as it must unless the client has
   * set NBD_FLAG_C_NO_ZEROES.
   */
  private boolean needsPadding;

  private boolean hasTls;

  /**
   * Creates a negotiation, which ends by passing the chosen volume's name to
   * {@code onExportChosen}.
   */
  NbdNegotiation(NbdSocket socket, VolumeAccess exports, Consumer<String> onExportChosen) {
    this.socket = socket;
    this.exports = exports;
    this.onExportChosen = onExportChosen;
  }

  static byte[] greeting() {
    return ByteBuffer.allocate(18)
        .putLong(NBDMAGIC)
        .putLong(IHAVEOPT)
        .putShort((short) (FLAG_FIXED_NEWSTYLE | FLAG_NO_ZEROES))
        .array();
  }

  static boolean areKnownFlags(int clientFlags) {
    return (clientFlags & ~(FLAG_FIXED_NEWSTYLE | FLAG_NO_ZEROES)) == 0;
  }

  /**
   * Starts the negotiation. If the client has already been greeted and has sent its flags before
   * TLS began, this goes on to its options. Otherwise it sends the greeting first.
   */
  void start(Optional<Integer> flagsBeforeTls) {
    hasTls = flagsBeforeTls.isPresent();
    flagsBeforeTls.ifPresentOrElse(
        this::handleFlags,
        () -> socket.send(
            () -> socket.expect(Integer.BYTES, flags -> handleFlags(flags.getInt())), greeting()));
  }

  private void handleFlags(int flags) {
    if (!areKnownFlags(flags)) {
      socket.reject("it does not speak NBD, or has flags that are not known");
      return;
    }
    needsPadding = (flags & FLAG_NO_ZEROES) == 0;
    nextOption();
  }

  private void nextOption() {
    socket.expect(OPTION_HEADER_BYTES, header -> {
      long magic = header.getLong();
      int option = header.getInt();
      int length = header.getInt();
      if (magic != IHAVEOPT || Integer.compareUnsigned(length, MAX_OPTION_BYTES) > 0) {
        socket.reject(
            "it sent an option that is malformed, or over " + MAX_OPTION_BYTES + " bytes");
      } else {
        socket.expect(length, data -> handleOption(option, data));
      }
    });
  }

  private void handleOption(int option, ByteBuffer data) {
    try {
      switch (option) {
        case OPT_EXPORT_NAME -> {
          String volume = findVolume(data, data.remaining());
          socket.send(
              () -> onExportChosen.accept(volume),
              encodeExportInfo(0, volume, needsPadding ? PADDING_BYTES : 0));
        }
        case OPT_ABORT -> socket.send(socket::close, reply(option, REP_ACK));
        case OPT_LIST -> handleList(data);
        case OPT_STARTTLS ->
          socket.send(this::nextOption, reply(option, hasTls ? REP_ERR_INVALID : REP_ERR_UNSUP));
        case OPT_INFO, OPT_GO -> handleInfo(option, data);
        default -> socket.send(this::nextOption, reply(option, REP_ERR_UNSUP));
      }
    } catch (ConfigException unknown) {
      String reason = String.valueOf(unknown.getMessage());
      if (option == OPT_EXPORT_NAME) {
        socket.reject(reason);
      } else {
        socket.send(this::nextOption, reply(option, REP_ERR_UNKNOWN, reason.getBytes(UTF_8)));
      }
    } catch (MalformedException e) {
      socket.send(this::nextOption, reply(option, REP_ERR_INVALID));
    }
  }

  private void handleList(ByteBuffer data) {
    MalformedException.require(!data.hasRemaining(), "a list takes no data");
    Stream<byte[]> names = exports.catalogue().names().stream()
        .map(name -> name.getBytes(UTF_8))
        .map(name -> reply(
            OPT_LIST,
            REP_SERVER,
            ByteBuffer.allocate(4 + name.length).putInt(name.length).put(name).array()));
    socket.send(
        this::nextOption,
        Stream.concat(names, Stream.of(reply(OPT_LIST, REP_ACK))).toArray(byte[][]::new));
  }

  /**
   * Answers NBD_OPT_INFO or NBD_OPT_GO. The block sizes are sent even if the client has not asked
   * for them, which is harmless because the minimum size is 1 byte.
   */
  private void handleInfo(int option, ByteBuffer data) {
    int nameBytes = data.remaining() < 6 ? -1 : data.getInt();
    MalformedException.require(
        nameBytes >= 0
            && nameBytes <= data.remaining() - 2
            && data.remaining() - nameBytes - 2 == 2 * data.getChar(data.position() + nameBytes),
        "its lengths do not add up");
    String volume = findVolume(data, nameBytes);
    byte[] sizes = ByteBuffer.allocate(14)
        .putShort(INFO_BLOCK_SIZE)
        .putInt(1)
        .putInt(exports.catalogue().blockBytes())
        .putInt(NbdTransmission.MAX_PAYLOAD_BYTES)
        .array();
    socket.send(
        option == OPT_GO ? () -> onExportChosen.accept(volume) : this::nextOption,
        reply(option, REP_INFO, encodeExportInfo(INFO_EXPORT_TYPE_BYTES, volume, 0)),
        reply(option, REP_INFO, sizes),
        reply(option, REP_ACK));
  }

  /** Returns the volume that an export name stands for. The empty name means the first volume. */
  private String findVolume(ByteBuffer data, int nameBytes) {
    VolumeCatalogue catalogue = exports.catalogue();
    return nameBytes == 0
        ? catalogue.names().get(0)
        : catalogue.find(UTF_8.decode(data.slice(data.position(), nameBytes)).toString());
  }

  /**
   * Returns a volume's size and transmission flags, with {@code before} zero bytes in front and
   * {@code after} zero bytes behind. The flags allow several connections, which is safe because
   * nothing is cached and all connections share one block client.
   */
  private byte[] encodeExportInfo(int before, String volume, int after) {
    int flags = FLAG_HAS_FLAGS
        | FLAG_SEND_FLUSH
        | FLAG_CAN_MULTI_CONN
        | (exports.isReadOnly()
            ? FLAG_READ_ONLY
            : FLAG_SEND_FUA | FLAG_SEND_TRIM | FLAG_SEND_WRITE_ZEROES);
    return ByteBuffer.allocate(before + 10 + after)
        .position(before)
        .putLong(exports.catalogue().size(volume))
        .putShort((short) flags)
        .array();
  }

  static byte[] reply(int option, int type, byte... data) {
    return ByteBuffer.allocate(20 + data.length)
        .putLong(REPLY_MAGIC)
        .putInt(option)
        .putInt(type)
        .putInt(data.length)
        .put(data)
        .array();
  }
}
