package dev.tagma;

import java.time.Instant;
import java.util.Map;
import java.util.Optional;

/**
 * A service's state, as one command or query sees it: an ordered map from bytes to bytes. A key is
 * any string of up to 8 KiB, including the empty one. This object may be used only during the call
 * that it was passed to, and only on that call's thread.
 *
 * <p>A test may implement this interface and {@link Transaction}. Any method that a later release
 * adds will have a default implementation.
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
   * may write while it scans: each step finds the next key in the state as it is at that step.
   */
  Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from);

  /**
   * Returns the time that the replicas agreed on for this call, in whole milliseconds. The agreed
   * time goes backwards only if an admin sets it back, after clocks were wrong. After an idle
   * period, a faulty primary can give a call a time that lags behind the real time, but the primary
   * is then replaced.
   *
   * <p>Agreed time stands still while nothing is ordered. So a query that calls this method is
   * ordered like a command, and takes longer.
   */
  Instant time();

  /** Returns the client that sent this command or query. */
  Caller client();
}
