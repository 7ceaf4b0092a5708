package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrWriter;

/** A procedure with its arguments. */
interface Call {
  /** What a result takes beside any data or listing. */
  int SMALL_RESULT_BYTES = 512;

  /**
   * Does it, and writes what follows the status of success.
   *
   * @throws Refusal only before its first write to the state
   */
  void run(Volume volume, XdrWriter out);

  /** Adds what it may change. */
  default Reach reach(Reach reach) {
    return reach.everything();
  }

  default int resultBytes() {
    return SMALL_RESULT_BYTES;
  }
}
