package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A file in a copy of the file system's state, which does not change. */
public final class StateNode implements FileNode {
  private final State state;
  private final Inode inode;

  private StateNode(State state, NodeId id) {
    this.state = state;
    Table table = new Table(state, null);
    inode = new Inodes(table, new Usage(table)).get(id);
  }

  public static FileNode root(State state) {
    return new StateNode(state, NodeId.ROOT);
  }

  @Override
  public FileFacts facts() {
    return new FileFacts(
        FileKind.valueOf(inode.kind.name()),
        inode.mode,
        inode.uid,
        inode.gid,
        Instant.ofEpochSecond(inode.modified.seconds(), inode.modified.nanos()),
        inode.device);
  }

  @Override
  public long size() {
    return Math.min(inode.stored, inode.size);
  }

  @Override
  public Bytes identity() {
    return inode.isDirectory() || inode.links < 2
        ? Bytes.EMPTY
        : new XdrWriter().int64(inode.id.number()).toBytes();
  }

  /** Every change moves the time of change on. */
  @Override
  public Bytes version() {
    XdrWriter out = new XdrWriter().int64(inode.id.number()).int64(inode.generation);
    inode.changed.writeTo(out);
    return inode.kind == Kind.FILE ? out.toBytes() : Bytes.EMPTY;
  }

  @Override
  public List<Bytes> names() {
    Bytes prefix = Space.NAME.of(inode.id);
    List<Bytes> names = new ArrayList<>();
    state
        .scan(prefix)
        .forEach(entry ->
            names.add(entry.getKey().slice(prefix.size(), entry.getKey().size())));
    return names;
  }

  @Override
  public Optional<FileNode> child(Bytes name) {
    return state
        .get(Space.NAME.of(inode.id).concat(name))
        .map(entry -> new StateNode(state, new NodeId(new XdrReader(entry).int64())));
  }

  @Override
  public void copyTo(Sink sink) throws IOException {
    long done = 0;
    for (Map.Entry<Bytes, Bytes> block : state.scan(Space.BLOCK.of(inode.id))) {
      long offset = Space.lastNumber(block.getKey()) * Blocks.BLOCK_BYTES;
      // The rest is garbage that has yet to be swept.
      if (offset >= inode.size) {
        break;
      }
      int length = (int) Math.min(block.getValue().size(), inode.size - offset);
      if (offset > done) {
        sink.skip(offset - done);
      }
      sink.write(block.getValue().toByteArray(), length);
      done = offset + length;
    }
    sink.skip(inode.size - done);
  }
}
