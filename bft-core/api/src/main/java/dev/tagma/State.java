package dev.tagma;

import java.time.Instant;
import java.util.Map;
import java.util.Optional;

/**
 * A service's state, as one request sees it: an ordered map of bytes. A key is any bytes up to 8
 * KiB, the empty key included. It may be used only during the call that it was passed to, and on
 * that call's thread.
 *
 * <p>A test may implement this and {@link Transaction}. Any method that a later release adds will
 * have a default.
 */
public interface State {
  /** Returns the value of a key, if it has one. */
  Optional<Bytes> get(Bytes key);

  /** Returns the entries whose keys begin with {@code prefix}, in the order of their keys. */
  default Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix) {
    return scan(prefix, prefix);
  }

  /**
   * Returns the entries whose keys begin with {@code prefix} and are not below {@code from}, in the
   * order of their keys. Entries are read one at a time, so stopping early is cheap. A transaction
   * may write while it scans: each step finds the next key in the state as it is then.
   */
  Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from);

  /**
   * Returns the time that the replicas agreed on for this request, in whole milliseconds. It goes
   * back only if an admin sets it back, after clocks were wrong. A faulty primary can make it late
   * for a request after a pause, and is replaced for that. A query that calls this is ordered like
   * a command, and so takes longer, because agreed time stands still while nothing is ordered.
   */
  Instant time();

  /** Returns who sent the request. */
  Caller client();
}
