package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.FsLimits;
import dev.tagma.internal.xdr.XdrException;
import io.netty.buffer.ByteBuf;
import java.util.Arrays;
import java.util.Optional;
import java.util.OptionalInt;

/** Puts a connection's records together from their fragments (section 11 of RFC 5531). */
final class RecordReader {
  /** The largest WRITE, with room for its header. */
  static final int RECORD_BYTES = FsLimits.TRANSFER_BYTES + 4096;

  static final int LAST_FRAGMENT = 1 << 31;

  private static final int NOT_BEGUN = -1;
  private static final byte[] NOTHING = {};

  private byte[] record = NOTHING;
  private int size;
  private int mark;
  private int markBytes;
  private int fragmentEnd;

  /** How large the record may become, or {@link #NOT_BEGUN} until its first mark has been read. */
  private int maxSize = NOT_BEGUN;

  /** Returns whether nothing of a record has come. */
  boolean isBetweenRecords() {
    return markBytes == 0 && maxSize == NOT_BEGUN;
  }

  /** Returns how many bytes of the record have come, without its marks. */
  int size() {
    return size;
  }

  /**
   * Takes input up to the end of a record's first mark.
   *
   * @return how large the record may become, if it gets there
   * @throws XdrException if the record would be too long
   */
  OptionalInt begin(ByteBuf input) {
    while (input.isReadable() && markBytes < Integer.BYTES) {
      readMark(input);
    }
    if (markBytes < Integer.BYTES) {
      return OptionalInt.empty();
    }
    boolean isWhole = (mark & LAST_FRAGMENT) != 0;
    XdrException.require(!isWhole || fragmentEnd > 0, "it sent an empty message");
    maxSize = isWhole ? fragmentEnd : RECORD_BYTES;
    return OptionalInt.of(maxSize);
  }

  /** Drops what has come, once the connection has closed. */
  void discard() {
    record = NOTHING;
  }

  /**
   * Takes input up to the end of a record that has begun, and returns it if it gets there.
   *
   * @throws XdrException if the record would be too long
   */
  Optional<Bytes> read(ByteBuf input) {
    while (input.isReadable()) {
      if (markBytes < Integer.BYTES) {
        readMark(input);
      } else {
        readData(input);
      }
      if (markBytes == Integer.BYTES && size == fragmentEnd) {
        markBytes = 0;
        if ((mark & LAST_FRAGMENT) != 0) {
          Bytes whole = Bytes.of(record, 0, size);
          record = NOTHING;
          size = 0;
          maxSize = NOT_BEGUN;
          return Optional.of(whole);
        }
      }
    }
    return Optional.empty();
  }

  private void readMark(ByteBuf input) {
    mark = mark << Byte.SIZE | input.readUnsignedByte();
    if (++markBytes == Integer.BYTES) {
      int length = mark & ~LAST_FRAGMENT;
      XdrException.require(
          length <= RECORD_BYTES - size,
          "it does not speak RPC, or sent a call of over " + RECORD_BYTES + " bytes");
      fragmentEnd = size + length;
    }
  }

  private void readData(ByteBuf input) {
    int length = Math.min(input.readableBytes(), fragmentEnd - size);
    if (size + length > record.length) {
      // It grows with what has come, and not with what is announced.
      record = Arrays.copyOf(record, Math.min(maxSize, Math.max(size + length, 2 * record.length)));
    }
    input.readBytes(record, size, length);
    size += length;
  }
}
