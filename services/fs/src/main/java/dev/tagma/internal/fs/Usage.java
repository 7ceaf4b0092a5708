package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;

/**
 * Counts bytes and inodes. The sums are spread over 256 keys, so that commands seldom share one.
 */
final class Usage {
  record Sum(long bytes, long inodes) {
    static final Sum ZERO = new Sum(0, 0);

    static Sum read(XdrReader in) {
      return new Sum(in.int64(), in.int64());
    }

    Sum plus(Sum other) {
      return new Sum(bytes + other.bytes, inodes + other.inodes);
    }
  }

  private static final int PLACES = 256;

  private final Table table;
  private Sum change = Sum.ZERO;

  Usage(Table table) {
    this.table = table;
  }

  static Bytes key(CallId call) {
    return Space.USAGE.at(call.place(PLACES));
  }

  void addBytes(long bytes) {
    change = change.plus(new Sum(bytes, 0));
  }

  void addInodes(long inodes) {
    change = change.plus(new Sum(0, inodes));
  }

  /** Returns what is stored, the root and garbage included. */
  Sum total() {
    Sum total = new Sum(0, 1);
    for (Map.Entry<Bytes, Bytes> part : table.state.scan(Space.USAGE.all())) {
      total = total.plus(Sum.read(new XdrReader(part.getValue())));
    }
    return total;
  }

  void save(CallId call) {
    if (!change.equals(Sum.ZERO)) {
      Sum part = table.read(key(call)).map(Sum::read).orElse(Sum.ZERO).plus(change);
      table.put(key(call), new XdrWriter().int64(part.bytes()).int64(part.inodes()));
    }
  }
}
