package dev.tagma.kv;

import dev.tagma.Bytes;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * One page of a scan. Each page is read atomically, but a whole scan is not: a later page sees
 * writes that were made after an earlier page was read.
 */
public final class KvPage {
  private final List<Map.Entry<Bytes, Bytes>> entries;
  private final Optional<Bytes> next;

  KvPage(List<Map.Entry<Bytes, Bytes>> entries, Optional<Bytes> next) {
    this.entries = List.copyOf(entries);
    this.next = next;
  }

  /**
   * Returns the page's entries, in the order of their keys. There may be fewer than were asked for,
   * or none at all, even if more pages follow.
   */
  public List<Map.Entry<Bytes, Bytes>> entries() {
    return entries;
  }

  /** Returns the key at which the next page begins, or empty if this is the last page. */
  public Optional<Bytes> next() {
    return next;
  }
}
