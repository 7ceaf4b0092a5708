package dev.tagma.internal.fs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.fs.store.DirectoryEntries;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeId;
import dev.tagma.internal.fs.store.KeyKind;
import dev.tagma.internal.fs.store.StateAccess;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.fs.store.UsageCounters;
import dev.tagma.internal.xdr.XdrReader;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * Checks that the file system's state is consistent: that its directory entries, link counts,
 * blocks, garbage markers and usage counters all agree with each other.
 */
final class Fsck {
  private final State state;
  private final FsContext fs;
  private final Map<InodeId, Long> links = new HashMap<>();
  private long entries;

  private Fsck(State state) {
    this.state = state;
    fs = new FsContext(new StateAccess(state, null), UnixUser.NOBODY, CallId.NONE);
  }

  static void check(State state) {
    Fsck fsck = new Fsck(state);
    fsck.checkDirectories();
    long bytes = fsck.checkBlocks();
    assertThat(fsck.fs.usage.total()).isEqualTo(new UsageCounters.Counts(bytes, fsck.links.size()));
  }

  /**
   * Walks the tree from the root, and checks the directory entries and link counts, and that every
   * inode is reachable.
   */
  private void checkDirectories() {
    Deque<InodeId> directories = new ArrayDeque<>(List.of(InodeId.ROOT));
    while (!directories.isEmpty()) {
      Inode directory = fs.inodes.get(directories.remove());
      fs.entries.list(directory, 0, entry -> {
        Inode inode = fs.inodes.get(entry.inodeId());
        assertThat(fs.entries.lookUp(directory, entry.name())).containsSame(inode);
        links.merge(inode.id, 1L, Long::sum);
        if (entry.cookie() > DirectoryEntries.PARENT_COOKIE) {
          entries++;
          if (inode.isDirectory()) {
            assertThat(inode.parent).isEqualTo(directory.id);
            directories.add(inode.id);
          }
        }
        return true;
      });
    }
    links.forEach((id, count) -> assertThat(fs.inodes.get(id).links).as("links").isEqualTo(count));
    assertThat(keys(KeyKind.INODE))
        .as("reachable inodes")
        .allMatch(key -> links.containsKey(KeyKind.inodeIdOf(key)));
    assertThat(keys(KeyKind.NAME).count()).isEqualTo(entries);
    assertThat(keys(KeyKind.LISTING).count()).isEqualTo(entries);
  }

  /**
   * Checks the sizes of the blocks, the garbage markers and each inode's count of stored bytes.
   * Returns the total bytes in all blocks.
   */
  private long checkBlocks() {
    Map<InodeId, Long> stored = new HashMap<>();
    Map<Bytes, Long> garbageMarkers = new HashMap<>();
    for (Map.Entry<Bytes, Bytes> block : state.scan(KeyKind.BLOCK.prefix())) {
      InodeId id = KeyKind.inodeIdOf(block.getKey().slice(0, block.getKey().size() - Long.BYTES));
      long index = KeyKind.lastNumber(block.getKey());
      long bytesToEndOfFile =
          fs.inodes.find(id).map(file -> file.size).orElse(0L) - index * FileBlocks.BLOCK_BYTES;
      if (bytesToEndOfFile > 0) {
        assertThat((long) block.getValue().size())
            .isBetween(1L, Math.min(bytesToEndOfFile, FileBlocks.BLOCK_BYTES));
      } else {
        garbageMarkers.putIfAbsent(KeyKind.GARBAGE.of(id), index);
      }
      stored.merge(id, (long) block.getValue().size(), Long::sum);
    }
    assertThat(keys(KeyKind.GARBAGE)
            .collect(Collectors.toMap(
                key -> key, key -> new XdrReader(state.get(key).orElseThrow()).int64())))
        .as("each garbage marker is at its file's first garbage block")
        .isEqualTo(garbageMarkers);
    links
        .keySet()
        .forEach(
            id -> assertThat(fs.inodes.get(id).storedBytes).isEqualTo(stored.getOrDefault(id, 0L)));
    return stored.values().stream().mapToLong(Long::longValue).sum();
  }

  private Stream<Bytes> keys(KeyKind kind) {
    return StreamSupport.stream(state.scan(kind.prefix()).spliterator(), false)
        .map(Map.Entry::getKey);
  }
}
