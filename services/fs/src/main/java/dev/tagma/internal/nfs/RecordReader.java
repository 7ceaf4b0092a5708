package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.FsLimits;
import dev.tagma.internal.xdr.XdrException;
import io.netty.buffer.ByteBuf;
import java.util.Arrays;
import java.util.Optional;

/** Puts a connection's records together from their fragments (section 11 of RFC 5531). */
final class RecordReader {
  /** The largest WRITE, with room for its header. */
  static final int RECORD_BYTES = FsLimits.TRANSFER_BYTES + 4096;

  static final int LAST_FRAGMENT = 1 << 31;

  private static final byte[] NOTHING = {};

  private byte[] record = NOTHING;
  private int size;
  private int mark;
  private int markBytes;
  private int fragmentEnd;

  /** Returns how much memory it takes for an unfinished record. */
  int held() {
    return record.length;
  }

  /**
   * Takes input up to the end of a record, and returns that record if it gets there.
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
      record =
          Arrays.copyOf(record, Math.min(RECORD_BYTES, Math.max(size + length, 2 * record.length)));
    }
    input.readBytes(record, size, length);
    size += length;
  }
}
