package dev.tagma.internal.nbd;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.yaml.ConfigException;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** A connection's first phase, in which the client lists the exports and chooses one. */
final class Negotiation {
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

  /** The type of NBD_INFO_EXPORT is 0, in so many bytes. */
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

  private final Wire wire;
  private final Exports exports;
  private final Consumer<String> transmit;
  private boolean pads;
  private boolean hasTls;

  /** Makes one that ends by passing on the chosen volume. */
  Negotiation(Wire wire, Exports exports, Consumer<String> transmit) {
    this.wire = wire;
    this.exports = exports;
    this.transmit = transmit;
  }

  static byte[] greeting() {
    return ByteBuffer.allocate(18)
        .putLong(NBDMAGIC)
        .putLong(IHAVEOPT)
        .putShort((short) (FLAG_FIXED_NEWSTYLE | FLAG_NO_ZEROES))
        .array();
  }

  static boolean areKnown(int clientFlags) {
    return (clientFlags & ~(FLAG_FIXED_NEWSTYLE | FLAG_NO_ZEROES)) == 0;
  }

  /** Greets the client, unless it has been greeted and has sent its flags before TLS began. */
  void start(Optional<Integer> flagsBeforeTls) {
    hasTls = flagsBeforeTls.isPresent();
    flagsBeforeTls.ifPresentOrElse(
        this::takeFlags,
        () -> wire.send(
            () -> wire.expect(Integer.BYTES, flags -> takeFlags(flags.getInt())), greeting()));
  }

  private void takeFlags(int flags) {
    if (!areKnown(flags)) {
      wire.reject("it does not speak NBD, or has flags that are not known");
      return;
    }
    pads = (flags & FLAG_NO_ZEROES) == 0;
    nextOption();
  }

  private void nextOption() {
    wire.expect(OPTION_HEADER_BYTES, header -> {
      long magic = header.getLong();
      int option = header.getInt();
      int length = header.getInt();
      if (magic != IHAVEOPT || Integer.compareUnsigned(length, MAX_OPTION_BYTES) > 0) {
        wire.reject("it sent an option that is malformed, or over " + MAX_OPTION_BYTES + " bytes");
      } else {
        wire.expect(length, data -> take(option, data));
      }
    });
  }

  private void take(int option, ByteBuffer data) {
    try {
      switch (option) {
        case OPT_EXPORT_NAME -> {
          String volume = find(data, data.remaining());
          wire.send(() -> transmit.accept(volume), describe(0, volume, pads ? PADDING_BYTES : 0));
        }
        case OPT_ABORT -> wire.send(wire::close, reply(option, REP_ACK));
        case OPT_LIST -> list(data);
        case OPT_STARTTLS ->
          wire.send(this::nextOption, reply(option, hasTls ? REP_ERR_INVALID : REP_ERR_UNSUP));
        case OPT_INFO, OPT_GO -> info(option, data);
        default -> wire.send(this::nextOption, reply(option, REP_ERR_UNSUP));
      }
    } catch (ConfigException unknown) {
      String reason = String.valueOf(unknown.getMessage());
      if (option == OPT_EXPORT_NAME) {
        wire.reject(reason);
      } else {
        wire.send(this::nextOption, reply(option, REP_ERR_UNKNOWN, reason.getBytes(UTF_8)));
      }
    } catch (MalformedException e) {
      wire.send(this::nextOption, reply(option, REP_ERR_INVALID));
    }
  }

  private void list(ByteBuffer data) {
    MalformedException.require(!data.hasRemaining(), "a list takes no data");
    Stream<byte[]> names = exports.catalogue().names().stream()
        .map(name -> name.getBytes(UTF_8))
        .map(name -> reply(
            OPT_LIST,
            REP_SERVER,
            ByteBuffer.allocate(4 + name.length).putInt(name.length).put(name).array()));
    wire.send(
        this::nextOption,
        Stream.concat(names, Stream.of(reply(OPT_LIST, REP_ACK))).toArray(byte[][]::new));
  }

  /** Sends the block sizes whether they were asked for or not, since they constrain nobody. */
  private void info(int option, ByteBuffer data) {
    int nameBytes = data.remaining() < 6 ? -1 : data.getInt();
    MalformedException.require(
        nameBytes >= 0
            && nameBytes <= data.remaining() - 2
            && data.remaining() - nameBytes - 2 == 2 * data.getChar(data.position() + nameBytes),
        "its lengths do not add up");
    String volume = find(data, nameBytes);
    byte[] sizes = ByteBuffer.allocate(14)
        .putShort(INFO_BLOCK_SIZE)
        .putInt(1)
        .putInt(exports.catalogue().blockBytes())
        .putInt(Transmission.MAX_PAYLOAD_BYTES)
        .array();
    wire.send(
        option == OPT_GO ? () -> transmit.accept(volume) : this::nextOption,
        reply(option, REP_INFO, describe(INFO_EXPORT_TYPE_BYTES, volume, 0)),
        reply(option, REP_INFO, sizes),
        reply(option, REP_ACK));
  }

  private String find(ByteBuffer data, int nameBytes) {
    Catalogue catalogue = exports.catalogue();
    return nameBytes == 0
        ? catalogue.names().get(0)
        : catalogue.find(UTF_8.decode(data.slice(data.position(), nameBytes)).toString());
  }

  /**
   * Returns a volume's size and flags, between zeros. Nothing is cached, and all connections share
   * one client, so any number of them are safe.
   */
  private byte[] describe(int before, String volume, int after) {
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
