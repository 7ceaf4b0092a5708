package dev.tagma;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The keys that a command may read and write. Two commands can run in parallel only if neither may
 * write what the other may read or write. A footprint is immutable.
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
   * One part of a footprint: a single key, or all the keys that begin with a prefix.
   *
   * @param key the key or the prefix
   * @param isPrefix whether {@code key} stands for all the keys that begin with it
   * @param writes whether the command may write these keys as well as read them
   */
  public record Part(Bytes key, boolean isPrefix, boolean writes) {
    /** Creates a part. The key must not be null. */
    public Part {
      requireNonNull(key);
    }
  }

  /** The part that was added last, or null for the empty footprint. */
  private final @Nullable Part last;
  /** The footprint without {@link #last}, or null for the empty footprint. */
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

  /** Returns a footprint that also allows reading {@code key}. */
  public Footprint reading(Bytes key) {
    return new Footprint(new Part(key, false, false), this);
  }

  /** Returns a footprint that also allows reading, putting and deleting {@code key}. */
  public Footprint writing(Bytes key) {
    return new Footprint(new Part(key, false, true), this);
  }

  /**
   * Returns a footprint that also allows reading and scanning the keys that begin with
   * {@code prefix}.
   */
  public Footprint readingPrefix(Bytes prefix) {
    return new Footprint(new Part(prefix, true, false), this);
  }

  /**
   * Returns a footprint that also allows reading, scanning, putting and deleting the keys that
   * begin with {@code prefix}.
   */
  public Footprint writingPrefix(Bytes prefix) {
    return new Footprint(new Part(prefix, true, true), this);
  }

  /** Returns the parts of this footprint, in the order in which they were added. */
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
