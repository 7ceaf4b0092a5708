package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Reads and writes the entries of directories, which the state holds twice: by name for lookups,
 * and by cookie for listings. A <i>cookie</i> is the number by which READDIR resumes a listing
 * after an entry.
 *
 * <p>An entry keeps its cookie for as long as its name exists, so a listing can resume at any
 * entry, whatever has changed in between. A listing runs from the newest entry to the oldest, so
 * that it ends even if the client creates a new entry for each entry that it reads.
 */
public final class DirectoryEntries {
  public static final Bytes SELF = Bytes.utf8(".");
  public static final Bytes PARENT = Bytes.utf8("..");
  static final long SELF_COOKIE = 1;
  public static final long PARENT_COOKIE = 2;

  /** One name in a directory, with the inode that it refers to and its cookie. */
  public record DirectoryEntry(Bytes name, InodeId inodeId, long cookie) {}

  private final StateAccess store;
  private final InodeCache inodes;

  DirectoryEntries(StateAccess store, InodeCache inodes) {
    this.store = store;
    this.inodes = inodes;
  }

  /**
   * Returns the inode that a name in a directory refers to, or empty if the name does not exist.
   * The name may be "." or "..".
   */
  public Optional<Inode> lookUp(Inode directory, Bytes name) {
    if (name.equals(SELF)) {
      return Optional.of(directory);
    }
    return name.equals(PARENT)
        ? Optional.of(inodes.get(directory.parent))
        : find(directory, name).map(entry -> inodes.get(entry.inodeId()));
  }

  public boolean isEmpty(Inode directory) {
    return !store.state.scan(KeyKind.NAME.of(directory.id)).iterator().hasNext();
  }

  /**
   * Passes the entries that follow a cookie to a consumer, until the consumer returns false. Cookie
   * 0 starts at the beginning, where "." and ".." come first.
   *
   * @return whether the consumer accepted all remaining entries
   */
  public boolean list(Inode directory, long cookie, Predicate<DirectoryEntry> consumer) {
    if (cookie < SELF_COOKIE
        && !consumer.test(new DirectoryEntry(SELF, directory.id, SELF_COOKIE))) {
      return false;
    }
    if (cookie < PARENT_COOKIE
        && !consumer.test(new DirectoryEntry(PARENT, directory.parent, PARENT_COOKIE))) {
      return false;
    }
    long first = cookie <= PARENT_COOKIE ? directory.lastCookie : cookie - 1;
    for (Map.Entry<Bytes, Bytes> each :
        store.state.scan(KeyKind.LISTING.of(directory.id), listingKey(directory, first))) {
      XdrReader in = new XdrReader(each.getValue());
      if (!consumer.test(new DirectoryEntry(
          in.opaque(), new InodeId(in.int64()), ~KeyKind.lastNumber(each.getKey())))) {
        return false;
      }
    }
    return true;
  }

  /**
   * Makes a name in a directory refer to an inode. If the name exists already, its entry is
   * replaced and keeps its cookie.
   */
  public void put(Inode directory, Bytes name, Inode inode) {
    long cookie =
        find(directory, name).map(DirectoryEntry::cookie).orElseGet(() -> ++directory.lastCookie);
    store.put(nameKey(directory, name), new XdrWriter().int64(inode.id.number()).int64(cookie));
    store.put(listingKey(directory, cookie), new XdrWriter().opaque(name).int64(inode.id.number()));
  }

  public void remove(Inode directory, Bytes name) {
    long cookie = find(directory, name).orElseThrow().cookie();
    store.delete(nameKey(directory, name));
    store.delete(listingKey(directory, cookie));
  }

  private Optional<DirectoryEntry> find(Inode directory, Bytes name) {
    return store
        .read(nameKey(directory, name))
        .map(in -> new DirectoryEntry(name, new InodeId(in.int64()), in.int64()));
  }

  private static Bytes nameKey(Inode directory, Bytes name) {
    return KeyKind.NAME.of(directory.id).concat(name);
  }

  /**
   * Returns an entry's key in the index by cookie. The key holds the cookie's complement, so that a
   * scan in key order finds the newest entry first.
   */
  private static Bytes listingKey(Inode directory, long cookie) {
    return KeyKind.LISTING.of(directory.id, ~cookie);
  }
}
