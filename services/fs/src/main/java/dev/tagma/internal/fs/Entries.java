package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * The directories' entries, by name and by cookie. An entry keeps its cookie for as long as its
 * name exists, so a listing can resume anywhere, whatever has changed. Listings go from the newest
 * entry to the oldest, so that one ends even if its reader makes an entry for each that it reads.
 */
final class Entries {
  static final Bytes SELF = Bytes.utf8(".");
  static final Bytes PARENT = Bytes.utf8("..");
  static final long SELF_COOKIE = 1;
  static final long PARENT_COOKIE = 2;

  record Entry(Bytes name, NodeId node, long cookie) {}

  private final Table table;
  private final Inodes inodes;

  Entries(Table table, Inodes inodes) {
    this.table = table;
    this.inodes = inodes;
  }

  /** Returns what a name stands for. It may be "." or "..". */
  Optional<Inode> lookUp(Inode directory, Bytes name) {
    if (name.equals(SELF)) {
      return Optional.of(directory);
    }
    return name.equals(PARENT)
        ? Optional.of(inodes.get(directory.parent))
        : find(directory, name).map(entry -> inodes.get(entry.node()));
  }

  boolean isEmpty(Inode directory) {
    return !table.state.scan(Space.NAME.of(directory.id)).iterator().hasNext();
  }

  /**
   * Gives the entries after a cookie, or after 0 all, until one is not taken. Returns whether all
   * were.
   */
  boolean list(Inode directory, long cookie, Predicate<Entry> take) {
    if (cookie < SELF_COOKIE && !take.test(new Entry(SELF, directory.id, SELF_COOKIE))) {
      return false;
    }
    if (cookie < PARENT_COOKIE && !take.test(new Entry(PARENT, directory.parent, PARENT_COOKIE))) {
      return false;
    }
    long first = cookie <= PARENT_COOKIE ? directory.lastCookie : cookie - 1;
    for (Map.Entry<Bytes, Bytes> each :
        table.state.scan(Space.LISTING.of(directory.id), listingKey(directory, first))) {
      XdrReader in = new XdrReader(each.getValue());
      if (!take.test(
          new Entry(in.opaque(), new NodeId(in.int64()), ~Space.lastNumber(each.getKey())))) {
        return false;
      }
    }
    return true;
  }

  /** Has a name stand for a node, in place of any other. */
  void put(Inode directory, Bytes name, Inode node) {
    long cookie = find(directory, name).map(Entry::cookie).orElseGet(() -> ++directory.lastCookie);
    table.put(nameKey(directory, name), new XdrWriter().int64(node.id.number()).int64(cookie));
    table.put(listingKey(directory, cookie), new XdrWriter().opaque(name).int64(node.id.number()));
  }

  void remove(Inode directory, Bytes name) {
    long cookie = find(directory, name).orElseThrow().cookie();
    table.delete(nameKey(directory, name));
    table.delete(listingKey(directory, cookie));
  }

  private Optional<Entry> find(Inode directory, Bytes name) {
    return table
        .read(nameKey(directory, name))
        .map(in -> new Entry(name, new NodeId(in.int64()), in.int64()));
  }

  private static Bytes nameKey(Inode directory, Bytes name) {
    return Space.NAME.of(directory.id).concat(name);
  }

  private static Bytes listingKey(Inode directory, long cookie) {
    return Space.LISTING.of(directory.id, ~cookie);
  }
}
