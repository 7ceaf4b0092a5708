package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.xdr.XdrException;
import io.netty.buffer.ByteBuf;
import java.util.Arrays;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * Reassembles the RPC records of one TCP connection from their fragments. Each fragment begins with
 * a 4-byte header, which holds its length and a flag for the record's last fragment. See "Record
 * Marking Standard", section 11 of RFC 5531.
 */
final class RpcRecordReader {
  /**
   * The size limit of a record: the data of the largest WRITE, plus room for the RPC header and the
   * other arguments.
   */
  static final int MAX_RECORD_BYTES = FsLimits.MAX_TRANSFER_BYTES + 4096;

  static final int LAST_FRAGMENT = 1 << 31;

  private static final int NOT_BEGUN = -1;
  private static final byte[] NOTHING = {};

  private byte[] record = NOTHING;
  private int size;
  /** The header of the current fragment, as far as it has been read. */
  private int header;

  private int headerBytesRead;
  /** The size that the record will have at the end of the current fragment. */
  private int fragmentEnd;

  /**
   * The largest size that the current record can reach, or {@link #NOT_BEGUN} until its first
   * fragment header has been read.
   */
  private int maxSize = NOT_BEGUN;

  /** Returns whether no byte of the next record has arrived yet. */
  boolean isBetweenRecords() {
    return headerBytesRead == 0 && maxSize == NOT_BEGUN;
  }

  /** Returns how many bytes of the current record have arrived, not counting fragment headers. */
  int size() {
    return size;
  }

  /**
   * Consumes input up to the end of a record's first fragment header, so that the caller can
   * reserve memory before the record is read.
   *
   * @return the largest size that the record can reach, or empty if the header is not complete yet
   * @throws XdrException if the record would be empty or too long
   */
  OptionalInt begin(ByteBuf input) {
    while (input.isReadable() && headerBytesRead < Integer.BYTES) {
      readHeader(input);
    }
    if (headerBytesRead < Integer.BYTES) {
      return OptionalInt.empty();
    }
    boolean isOnlyFragment = (header & LAST_FRAGMENT) != 0;
    XdrException.require(!isOnlyFragment || fragmentEnd > 0, "it sent an empty message");
    maxSize = isOnlyFragment ? fragmentEnd : MAX_RECORD_BYTES;
    return OptionalInt.of(maxSize);
  }

  /**
   * Frees the partly read record. Call it only when no more input will be read from the connection.
   */
  void discard() {
    record = NOTHING;
  }

  /**
   * Consumes input up to the end of the record that {@link #begin} has started.
   *
   * @return the record, or empty if it is not complete yet
   * @throws XdrException if the record would be too long
   */
  Optional<Bytes> read(ByteBuf input) {
    while (input.isReadable()) {
      if (headerBytesRead < Integer.BYTES) {
        readHeader(input);
      } else {
        readData(input);
      }
      if (headerBytesRead == Integer.BYTES && size == fragmentEnd) {
        headerBytesRead = 0;
        if ((header & LAST_FRAGMENT) != 0) {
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

  private void readHeader(ByteBuf input) {
    header = header << Byte.SIZE | input.readUnsignedByte();
    if (++headerBytesRead == Integer.BYTES) {
      int length = header & ~LAST_FRAGMENT;
      XdrException.require(
          length <= MAX_RECORD_BYTES - size,
          "it does not speak RPC, or sent a call of over " + MAX_RECORD_BYTES + " bytes");
      fragmentEnd = size + length;
    }
  }

  private void readData(ByteBuf input) {
    int length = Math.min(input.readableBytes(), fragmentEnd - size);
    if (size + length > record.length) {
      // The buffer grows with the bytes that have arrived, not with the announced length, so that a
      // header alone cannot make the gateway allocate memory.
      record = Arrays.copyOf(record, Math.min(maxSize, Math.max(size + length, 2 * record.length)));
    }
    input.readBytes(record, size, length);
    size += length;
  }
}
