package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;

/**
 * Counts the bytes and inodes that the file system uses, for FSSTAT. The counts are spread over 256
 * buckets, each with its own key, so that commands seldom write the same key and can run in
 * parallel. A call's xid selects its bucket.
 */
public final class UsageCounters {
  public record Counts(long bytes, long inodes) {
    static final Counts ZERO = new Counts(0, 0);

    static Counts read(XdrReader in) {
      return new Counts(in.int64(), in.int64());
    }

    Counts plus(Counts other) {
      return new Counts(bytes + other.bytes, inodes + other.inodes);
    }
  }

  private static final int BUCKETS = 256;

  private final StateAccess store;
  /** What the current call has added or freed, which {@link #save} adds to the call's bucket. */
  private Counts delta = Counts.ZERO;

  public UsageCounters(StateAccess store) {
    this.store = store;
  }

  public static Bytes key(CallId call) {
    return KeyKind.USAGE.ofNumber(call.bucket(BUCKETS));
  }

  void addBytes(long bytes) {
    delta = delta.plus(new Counts(bytes, 0));
  }

  void addInodes(long inodes) {
    delta = delta.plus(new Counts(0, inodes));
  }

  /**
   * Returns the bytes and inodes in use, summed over all buckets. The counts include the root's
   * inode, and garbage blocks that have not been swept yet.
   */
  public Counts total() {
    Counts total = new Counts(0, 1);
    for (Map.Entry<Bytes, Bytes> part : store.state.scan(KeyKind.USAGE.prefix())) {
      total = total.plus(Counts.read(new XdrReader(part.getValue())));
    }
    return total;
  }

  void save(CallId call) {
    if (!delta.equals(Counts.ZERO)) {
      Counts part = store.read(key(call)).map(Counts::read).orElse(Counts.ZERO).plus(delta);
      store.put(key(call), new XdrWriter().int64(part.bytes()).int64(part.inodes()));
    }
  }
}
