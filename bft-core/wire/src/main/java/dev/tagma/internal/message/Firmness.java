package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;

/**
 * How sure a replica is of the slot that a reply comes from. Each also says all that those before
 * it say.
 */
public enum Firmness {
  /** The slot is in the log of its active view. Under PBFT it has prepared there too. */
  SPECULATIVE,
  /** It has also stored a certificate of that view which covers the slot. */
  CERTIFIED,
  /** The slot has committed, or lies in a stable checkpoint. */
  FINAL;

  static Firmness read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case 0 -> SPECULATIVE;
      case 1 -> CERTIFIED;
      case 2 -> FINAL;
      default -> throw Decoder.unknown("firmness", tag);
    };
  }

  int tag() {
    return switch (this) {
      case SPECULATIVE -> 0;
      case CERTIFIED -> 1;
      case FINAL -> 2;
    };
  }
}
