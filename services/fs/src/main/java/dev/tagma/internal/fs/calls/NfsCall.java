package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.NfsStatusException;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * One call of an NFS procedure, with its decoded arguments, ready to run against the file system.
 */
public interface NfsCall {
  /**
   * An upper bound on the size of a result, not counting any file data, link target or directory
   * entries in it.
   */
  int SMALL_RESULT_BYTES = 512;

  /**
   * Runs the call, and writes the part of its result that follows the status {@code NFS3_OK}.
   *
   * @throws NfsStatusException if the call fails with an NFS error. It may be thrown only before
   *     the call's first write to the state
   */
  void run(FsContext fs, XdrWriter out);

  /**
   * Adds the keys that this call may write to a command's footprint. The default adds all keys, so
   * that the command does not run in parallel with any other.
   */
  default FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return builder.addEverything();
  }

  /**
   * Returns about how large the result may be, in bytes, so that the gateway can reserve memory for
   * it.
   */
  default int resultBytes() {
    return SMALL_RESULT_BYTES;
  }
}
