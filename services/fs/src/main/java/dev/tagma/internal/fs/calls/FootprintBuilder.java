package dev.tagma.internal.fs.calls;

import dev.tagma.Footprint;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.fs.store.DuplicateRequestCache;
import dev.tagma.internal.fs.store.InodeId;
import dev.tagma.internal.fs.store.KeyKind;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.UsageCounters;
import java.util.List;

/**
 * Builds a command's footprint, which lets commands on different files and directories run in
 * parallel. Every footprint includes the call's buckets of the duplicate request cache and of the
 * usage counters.
 *
 * <p>A command that refers to a file by name cannot know the file's inode without reading the
 * state. But inodes are divided into 256 <i>inode groups</i>, and a file is created in its
 * directory's group, so the footprint includes that whole group. This guess is wrong only for a
 * subdirectory, or for a file that a rename or a link brought from another group. The command then
 * uses a key outside its footprint, and so is run again with no other command in parallel.
 */
public final class FootprintBuilder {
  private final CallId id;
  private Footprint footprint;

  public FootprintBuilder(CallId id) {
    this.id = id;
    footprint =
        Footprint.nothing().writing(DuplicateRequestCache.key(id)).writing(UsageCounters.key(id));
  }

  /** Adds all keys, so that no other command runs in parallel with this command. */
  FootprintBuilder addEverything() {
    footprint = Footprint.everything();
    return this;
  }

  /** Adds a file's inode, its blocks and its garbage marker. */
  FootprintBuilder addFile(NfsFileHandle handle) {
    return addKeysOf(handle.inodeId(), KeyKind.INODE, KeyKind.BLOCK, KeyKind.GARBAGE);
  }

  /** Adds a directory's inode and all its entries. */
  FootprintBuilder addDirectory(DirOpArgs where) {
    return addKeysOf(where.directory().inodeId(), KeyKind.INODE, KeyKind.NAME, KeyKind.LISTING);
  }

  /**
   * Adds a directory and its whole inode group, which covers the files that have been or will be
   * created in the directory, except for subdirectories.
   */
  FootprintBuilder addDirectoryAndGroup(DirOpArgs where) {
    return addDirectory(where).addGroup(where.directory().inodeId().group());
  }

  /** Adds the inode group of the directory that the call creates. */
  FootprintBuilder addNewDirectory() {
    return addGroup(id.newDirectoryGroup());
  }

  public Footprint build() {
    return footprint;
  }

  private FootprintBuilder addKeysOf(InodeId inodeId, KeyKind... kinds) {
    for (KeyKind kind : kinds) {
      footprint = footprint.writingPrefix(kind.of(inodeId));
    }
    return this;
  }

  private FootprintBuilder addGroup(int group) {
    for (KeyKind kind : List.of(KeyKind.SERIAL, KeyKind.INODE, KeyKind.BLOCK, KeyKind.GARBAGE)) {
      footprint = footprint.writingPrefix(kind.ofGroup(group));
    }
    return this;
  }
}
