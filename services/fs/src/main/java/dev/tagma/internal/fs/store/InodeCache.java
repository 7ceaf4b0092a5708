package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The inodes that one call has loaded or created. The call gets the same {@link Inode} object each
 * time it asks for an inode, so all its changes to that inode are saved together when it ends.
 */
public final class InodeCache {
  /**
   * A cached inode.
   *
   * @param storedValue the inode's encoding as it was read from the state, or empty bytes if this
   *     call created the inode
   */
  private record CachedInode(Inode inode, Bytes storedValue) {}

  private final StateAccess store;
  private final UsageCounters usage;
  private final Map<InodeId, CachedInode> cache = new LinkedHashMap<>();

  public InodeCache(StateAccess store, UsageCounters usage) {
    this.store = store;
    this.usage = usage;
  }

  /**
   * Returns the inode that a client's handle refers to. The call fails with {@code NFS3ERR_STALE}
   * if the inode no longer exists or has another generation.
   */
  public Inode open(NfsFileHandle handle) {
    return find(handle.inodeId())
        .filter(inode -> NfsFileHandle.of(inode).equals(handle))
        .orElseThrow(NfsStatus.STALE::exception);
  }

  /** Returns an inode that must exist, because a directory entry or another inode refers to it. */
  public Inode get(InodeId id) {
    return find(id)
        .orElseThrow(() -> new IllegalStateException("inode " + id.number() + " is missing"));
  }

  public Optional<Inode> find(InodeId id) {
    return Optional.ofNullable(cache.computeIfAbsent(id, this::load)).map(CachedInode::inode);
  }

  /**
   * Creates an inode with the next serial number of an inode group. The caller must count a link to
   * it, because {@link #save} deletes an inode without links.
   */
  public Inode create(int group, InodeKind kind) {
    Bytes key = KeyKind.SERIAL.ofGroup(group);
    // Serial numbers start at 2 in every group, because serial number 1 of group 0 is the root.
    long serial = store.read(key).map(XdrReader::int64).orElse(1L) + 1;
    store.put(key, new XdrWriter().int64(serial));
    Inode inode = new Inode(InodeId.of(group, serial), kind, store.random());
    cache.put(inode.id, new CachedInode(inode, Bytes.EMPTY));
    usage.addInodes(1);
    return inode;
  }

  /** Writes the changed inodes to the state, and deletes the inodes that have no link left. */
  void save() {
    cache.forEach((id, each) -> {
      Bytes value = each.inode().encode();
      if (each.inode().links == 0) {
        store.delete(KeyKind.INODE.of(id));
        usage.addInodes(-1);
      } else if (!value.equals(each.storedValue())) {
        store.put(KeyKind.INODE.of(id), value);
      }
    });
  }

  /**
   * Reads an inode from the state, or returns null if it does not exist. The root always exists,
   * though it is stored only once it has changed.
   */
  private @Nullable CachedInode load(InodeId id) {
    return store
        .state
        .get(KeyKind.INODE.of(id))
        .or(() ->
            id.equals(InodeId.ROOT) ? Optional.of(Inode.newRoot().encode()) : Optional.empty())
        .map(value -> new CachedInode(Inode.decode(id, value), value))
        .orElse(null);
  }
}
