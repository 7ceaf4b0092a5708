package dev.tagma.kv;

import dev.tagma.Bytes;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One page of a scan. Each page is read at one instant, and later pages see later writes. */
public final class KvPage {
  private final List<Map.Entry<Bytes, Bytes>> entries;
  private final Optional<Bytes> next;

  KvPage(List<Map.Entry<Bytes, Bytes>> entries, Optional<Bytes> next) {
    this.entries = List.copyOf(entries);
    this.next = next;
  }

  /**
   * Returns them in the order of their keys. There may be fewer than were asked for, or none, even
   * if more follow.
   */
  public List<Map.Entry<Bytes, Bytes>> entries() {
    return entries;
  }

  /** Returns where the next page begins, unless this is the last. */
  public Optional<Bytes> next() {
    return next;
  }
}
