package dev.tagma.internal.fs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.internal.xdr.XdrReader;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Checks that all that the state holds agrees with the rest. */
final class Fsck {
  private final State state;
  private final Volume volume;
  private final Map<NodeId, Long> links = new HashMap<>();
  private long entries;

  private Fsck(State state) {
    this.state = state;
    volume = new Volume(new Table(state, null), User.NOBODY, CallId.NONE);
  }

  static void check(State state) {
    Fsck fsck = new Fsck(state);
    fsck.walk();
    long bytes = fsck.checkBlocks();
    assertThat(fsck.volume.usage.total()).isEqualTo(new Usage.Sum(bytes, fsck.links.size()));
  }

  private void walk() {
    Deque<NodeId> directories = new ArrayDeque<>(List.of(NodeId.ROOT));
    while (!directories.isEmpty()) {
      Inode directory = volume.inodes.get(directories.remove());
      volume.entries.list(directory, 0, entry -> {
        Inode node = volume.inodes.get(entry.node());
        assertThat(volume.entries.lookUp(directory, entry.name())).containsSame(node);
        links.merge(node.id, 1L, Long::sum);
        if (entry.cookie() > Entries.PARENT_COOKIE) {
          entries++;
          if (node.isDirectory()) {
            assertThat(node.parent).isEqualTo(directory.id);
            directories.add(node.id);
          }
        }
        return true;
      });
    }
    links.forEach(
        (id, count) -> assertThat(volume.inodes.get(id).links).as("links").isEqualTo(count));
    assertThat(keys(Space.INODE))
        .as("reachable inodes")
        .allMatch(key -> links.containsKey(Space.node(key)));
    assertThat(keys(Space.NAME).count()).isEqualTo(entries);
    assertThat(keys(Space.LISTING).count()).isEqualTo(entries);
  }

  /** Returns the bytes in all blocks. */
  private long checkBlocks() {
    Map<NodeId, Long> stored = new HashMap<>();
    Map<Bytes, Long> marks = new HashMap<>();
    for (Map.Entry<Bytes, Bytes> block : state.scan(Space.BLOCK.all())) {
      NodeId id = Space.node(block.getKey().slice(0, block.getKey().size() - Long.BYTES));
      long index = Space.lastNumber(block.getKey());
      long room =
          volume.inodes.find(id).map(file -> file.size).orElse(0L) - index * Blocks.BLOCK_BYTES;
      if (room > 0) {
        assertThat((long) block.getValue().size())
            .isBetween(1L, Math.min(room, Blocks.BLOCK_BYTES));
      } else {
        marks.putIfAbsent(Space.GARBAGE.of(id), index);
      }
      stored.merge(id, (long) block.getValue().size(), Long::sum);
    }
    assertThat(keys(Space.GARBAGE)
            .collect(Collectors.toMap(
                key -> key, key -> new XdrReader(state.get(key).orElseThrow()).int64())))
        .as("each mark is at its file's first garbage")
        .isEqualTo(marks);
    links
        .keySet()
        .forEach(
            id -> assertThat(volume.inodes.get(id).stored).isEqualTo(stored.getOrDefault(id, 0L)));
    return stored.values().stream().mapToLong(Long::longValue).sum();
  }

  private Stream<Bytes> keys(Space space) {
    return StreamSupport.stream(state.scan(space.all()).spliterator(), false)
        .map(Map.Entry::getKey);
  }
}
