package dev.tagma.internal.fs;

import dev.tagma.Caller;

/** The file system as one call sees it. */
final class Volume {
  final User user;
  final CallId call;
  final Usage usage;
  final Inodes inodes;
  final Entries entries;
  final Blocks blocks;

  private final Table table;

  Volume(Table table, User user, CallId call) {
    this.table = table;
    this.user = user;
    this.call = call;
    usage = new Usage(table);
    inodes = new Inodes(table, usage);
    entries = new Entries(table, inodes);
    blocks = new Blocks(table, inodes, usage);
  }

  /** Returns the agreed time. A query that asked for it would lose the one-round path. */
  Moment now() {
    return Moment.of(table.state.time());
  }

  boolean isReadOnly() {
    return table.state.client().role() == Caller.Role.READ_ONLY;
  }

  /** Takes away a name that a node had in a directory. With its last, the node goes. */
  void unlink(Inode directory, Inode node) {
    node.markChanged(now());
    if (node.isDirectory()) {
      directory.links--;
      node.links = 0;
    } else if (--node.links == 0) {
      blocks.resize(node, 0);
    }
  }

  void save() {
    if (table.isWritable()) {
      inodes.save();
      usage.save(call);
    }
  }

  /** Throws, and so has Tagma discard the writes, if a refused call has made any. */
  void requireUnchanged() {
    if (table.isWritten()) {
      throw new IllegalStateException("a call was refused after it had begun to write");
    }
  }
}
