package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;

/**
 * The entry that says where the expiry index begins: no key in the index expires before
 * {@code expiry}. Starting there saves the store from stepping over the keys that have been
 * deleted.
 *
 * <p>It is stored as the expiry, followed by the kind unless that is {@link Kind#SWEPT}.
 */
record ExpiryMark(long expiry, Kind kind) {
  static final Bytes KEY = Bytes.utf8("s");

  /** The expiry in the mark of an empty index. {@link #at} keeps every other mark below it. */
  private static final long NEVER = Decoder.NUMBER_LIMIT - 1;

  static final ExpiryMark EMPTY_INDEX = new ExpiryMark(NEVER, Kind.NEXT_WITH_GROUPS);

  /** What a mark's reader may rely on. */
  enum Kind {
    /** Execution version 1 moves the mark only when a sweep deletes a key. */
    SWEPT,
    /** The mark follows the next expiry, so no sweep is needed before that time. */
    NEXT,
    /**
     * As {@link #NEXT}, and every key in the index is counted in its group. That is so from the
     * first time that version 2 finds the index empty.
     */
    NEXT_WITH_GROUPS
  }

  static ExpiryMark read(State state) {
    return state
        .get(KEY)
        .map(stored -> Decoder.decode(
            stored,
            in -> new ExpiryMark(
                in.number(),
                in.remaining() == 0 ? Kind.SWEPT : in.flag() ? Kind.NEXT_WITH_GROUPS : Kind.NEXT)))
        .orElse(new ExpiryMark(0, Kind.SWEPT));
  }

  void write(Transaction tx) {
    Encoder out = new Encoder(10).number(expiry);
    tx.put(KEY, (kind == Kind.SWEPT ? out : out.flag(countsGroups())).toBytes());
  }

  boolean countsGroups() {
    return kind == Kind.NEXT_WITH_GROUPS;
  }

  /** Returns this mark, moved to the expiry of the index's first key. */
  ExpiryMark at(long firstExpiry) {
    return new ExpiryMark(Math.min(firstExpiry, NEVER - 1), kind == Kind.SWEPT ? Kind.NEXT : kind);
  }
}
