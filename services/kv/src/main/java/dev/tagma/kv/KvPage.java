package dev.tagma.kv;

import dev.tagma.Bytes;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * One page of a scan. Each page is read at one instant, and later pages see later writes.
 *
 * @param entries in the order of their keys. There may be fewer than were asked for, or none, even
 *     if more follow
 * @param next where the next page begins, unless this is the last
 */
public record KvPage(List<Map.Entry<Bytes, Bytes>> entries, Optional<Bytes> next) {}
