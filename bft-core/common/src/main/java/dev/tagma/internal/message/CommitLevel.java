package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;

/**
 * How far the slot of a reply is from being undone, as the replying replica sees it. The levels are
 * in ascending order, and each also counts as every lower level.
 */
public enum CommitLevel {
  /**
   * The slot is in the history of the replica's active view, and under PBFT it has also prepared in
   * that view. A view change may still undo it. This is Zyzzyva's SPEC-RESPONSE (Kotla's xBFT,
   * 2008, section 4.3.2), or PBFT's tentative reply (Castro and Liskov, 2002, section 6.1).
   */
  SPECULATIVE,
  /**
   * The replica has also stored a commit certificate of its active view that covers the slot. This
   * is Zyzzyva's LOCAL-COMMIT (Kotla's xBFT, section 4.3.2).
   */
  LOCAL_COMMIT,
  /** The slot has committed, or a stable checkpoint covers it. Nothing undoes it. */
  FINAL;

  public static CommitLevel read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case 0 -> SPECULATIVE;
      case 1 -> LOCAL_COMMIT;
      case 2 -> FINAL;
      default -> throw Decoder.unknownTag("commit level", tag);
    };
  }

  public int tag() {
    return switch (this) {
      case SPECULATIVE -> 0;
      case LOCAL_COMMIT -> 1;
      case FINAL -> 2;
    };
  }
}
