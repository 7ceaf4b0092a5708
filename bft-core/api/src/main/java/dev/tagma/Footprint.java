package dev.tagma;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The keys that a command may read and write. Commands run in parallel unless one may write what
 * the other may read or write. A footprint is immutable.
 *
 * <pre>{@code
 * Footprint.nothing().writing(payer).writing(payee).readingPrefix(FEES)
 * }</pre>
 *
 * @see Service#footprint
 */
public final class Footprint {
  private static final Footprint NOTHING = new Footprint(null, null);
  private static final Footprint EVERYTHING = NOTHING.writingPrefix(Bytes.EMPTY);

  /**
   * One key, or all the keys with a prefix.
   *
   * @param key the key or the prefix
   * @param isPrefix whether it stands for all the keys that begin with it
   * @param writes whether they may be written as well as read
   */
  public record Part(Bytes key, boolean isPrefix, boolean writes) {
    /** Makes a part, whose key must not be null. */
    public Part {
      requireNonNull(key);
    }
  }

  private final @Nullable Part last;
  private final @Nullable Footprint rest;

  private Footprint(@Nullable Part last, @Nullable Footprint rest) {
    this.last = last;
    this.rest = rest;
  }

  /** Returns the footprint of a command that may write any key, and so runs alone. */
  public static Footprint everything() {
    return EVERYTHING;
  }

  /** Returns the footprint of a command that uses no key. */
  public static Footprint nothing() {
    return NOTHING;
  }

  /** Returns this footprint, with a key that may be read. */
  public Footprint reading(Bytes key) {
    return new Footprint(new Part(key, false, false), this);
  }

  /** Returns this footprint, with a key that may be read, put and deleted. */
  public Footprint writing(Bytes key) {
    return new Footprint(new Part(key, false, true), this);
  }

  /** Returns this footprint, with a prefix under which keys may be read and scanned. */
  public Footprint readingPrefix(Bytes prefix) {
    return new Footprint(new Part(prefix, true, false), this);
  }

  /**
   * Returns this footprint, with a prefix under which keys may be read, scanned, put and deleted.
   */
  public Footprint writingPrefix(Bytes prefix) {
    return new Footprint(new Part(prefix, true, true), this);
  }

  /** Returns its parts, in the order in which they were added. */
  public List<Part> parts() {
    List<Part> parts = new ArrayList<>();
    for (Footprint each = this; each != null && each.last != null; each = each.rest) {
      parts.add(each.last);
    }
    Collections.reverse(parts);
    return Collections.unmodifiableList(parts);
  }

  @Override
  public String toString() {
    return parts().toString();
  }
}
