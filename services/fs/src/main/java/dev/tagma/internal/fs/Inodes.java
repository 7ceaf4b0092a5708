package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The inodes that one call uses. It gets one object for each, however often it asks. */
final class Inodes {
  /** An inode, with its value in the state if it has one. */
  private record Held(Inode node, Bytes stored) {}

  private final Table table;
  private final Usage usage;
  private final Map<NodeId, Held> held = new LinkedHashMap<>();

  Inodes(Table table, Usage usage) {
    this.table = table;
    this.usage = usage;
  }

  Inode open(Handle handle) {
    return find(handle.id())
        .filter(node -> Handle.of(node).equals(handle))
        .orElseThrow(Status.STALE::refusal);
  }

  /** Returns an inode that an entry or another inode names. */
  Inode get(NodeId id) {
    return find(id)
        .orElseThrow(() -> new IllegalStateException("inode " + id.number() + " is missing"));
  }

  Optional<Inode> find(NodeId id) {
    return Optional.ofNullable(held.computeIfAbsent(id, this::load)).map(Held::node);
  }

  /** Makes an inode, which needs a link. */
  Inode create(int group, Kind kind) {
    Bytes key = Space.SERIAL.ofGroup(group);
    // The root has the number 1.
    long serial = table.read(key).map(XdrReader::int64).orElse(1L) + 1;
    table.put(key, new XdrWriter().int64(serial));
    Inode node = new Inode(NodeId.of(group, serial), kind, table.random());
    held.put(node.id, new Held(node, Bytes.EMPTY));
    usage.addInodes(1);
    return node;
  }

  /** Stores those that have changed, and deletes those without a link. */
  void save() {
    held.forEach((id, each) -> {
      Bytes value = each.node().encode();
      if (each.node().links == 0) {
        table.delete(Space.INODE.of(id));
        usage.addInodes(-1);
      } else if (!value.equals(each.stored())) {
        table.put(Space.INODE.of(id), value);
      }
    });
  }

  private @Nullable Held load(NodeId id) {
    return table
        .state
        .get(Space.INODE.of(id))
        .or(() -> id.equals(NodeId.ROOT) ? Optional.of(Inode.newRoot().encode()) : Optional.empty())
        .map(value -> new Held(Inode.decode(id, value), value))
        .orElse(null);
  }
}
