package dev.tagma.internal.fs.store;

import dev.tagma.Caller;

/**
 * The file system as one call sees it: the calling user, and access to the inodes, directory
 * entries, blocks and usage counters in the state.
 */
public final class FsContext {
  public final UnixUser user;
  public final CallId callId;
  public final UsageCounters usage;
  public final InodeCache inodes;
  public final DirectoryEntries entries;
  public final FileBlocks blocks;

  private final StateAccess store;

  public FsContext(StateAccess store, UnixUser user, CallId callId) {
    this.store = store;
    this.user = user;
    this.callId = callId;
    usage = new UsageCounters(store);
    inodes = new InodeCache(store, usage);
    entries = new DirectoryEntries(store, inodes);
    blocks = new FileBlocks(store, inodes, usage);
  }

  /**
   * Returns the agreed time. Queries must not call this, because a query that reads the time is
   * ordered like a command, and is no longer a one-round read.
   */
  public NfsTime now() {
    return NfsTime.of(store.state.time());
  }

  /**
   * Returns whether the Tagma client that sent the call, usually a gateway, has the read-only role.
   */
  public boolean isReadOnly() {
    return store.state.client().role() == Caller.Role.READ_ONLY;
  }

  /**
   * Updates the link counts after one of a file's names was removed from a directory. A file that
   * has lost its last name is deleted. So are up to 256 of its blocks, and any others are left for
   * later SWEEP commands.
   */
  public void unlink(Inode directory, Inode inode) {
    inode.markChanged(now());
    if (inode.isDirectory()) {
      directory.links--;
      inode.links = 0;
    } else if (--inode.links == 0) {
      blocks.resize(inode, 0);
    }
  }

  /**
   * Writes a command's changed inodes and usage counts to the state. In a query it does nothing.
   */
  public void save() {
    if (store.isWritable()) {
      inodes.save();
      usage.save(callId);
    }
  }

  /**
   * Checks that a call which failed with an NFS error has written nothing. If it has, this throws,
   * which makes Tagma discard the command's writes.
   */
  public void requireUnchanged() {
    if (store.hasWritten()) {
      throw new IllegalStateException("a call was refused after it had begun to write");
    }
  }
}
