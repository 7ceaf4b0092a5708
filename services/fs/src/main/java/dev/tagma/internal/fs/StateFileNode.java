package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.internal.files.FileAttributes;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeCache;
import dev.tagma.internal.fs.store.InodeId;
import dev.tagma.internal.fs.store.InodeKind;
import dev.tagma.internal.fs.store.KeyKind;
import dev.tagma.internal.fs.store.StateAccess;
import dev.tagma.internal.fs.store.UsageCounters;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A {@link FileNode} that reads a file directly from a copy of the file system's state, so that the
 * archive can take a snapshot of the file system. The copy must not change while it is read.
 */
public final class StateFileNode implements FileNode {
  private final State state;
  private final Inode inode;

  private StateFileNode(State state, InodeId id) {
    this.state = state;
    StateAccess store = new StateAccess(state, null);
    inode = new InodeCache(store, new UsageCounters(store)).get(id);
  }

  public static FileNode root(State state) {
    return new StateFileNode(state, InodeId.ROOT);
  }

  @Override
  public FileAttributes attributes() {
    return new FileAttributes(
        FileKind.valueOf(inode.kind.name()),
        inode.mode,
        inode.uid,
        inode.gid,
        Instant.ofEpochSecond(inode.mtime.seconds(), inode.mtime.nanos()),
        inode.device);
  }

  @Override
  public long size() {
    return Math.min(inode.storedBytes, inode.size);
  }

  @Override
  public Bytes hardLinkId() {
    return inode.isDirectory() || inode.links < 2
        ? Bytes.EMPTY
        : new XdrWriter().int64(inode.id.number()).toBytes();
  }

  /**
   * Returns a regular file's inode number, generation and ctime, and empty bytes for any other kind
   * of file. Every change advances the ctime, so equal versions mean equal content.
   */
  @Override
  public Bytes contentVersion() {
    XdrWriter out = new XdrWriter().int64(inode.id.number()).int64(inode.generation);
    inode.ctime.writeTo(out);
    return inode.kind == InodeKind.FILE ? out.toBytes() : Bytes.EMPTY;
  }

  @Override
  public List<Bytes> names() {
    Bytes prefix = KeyKind.NAME.of(inode.id);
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
        .get(KeyKind.NAME.of(inode.id).concat(name))
        .map(entry -> new StateFileNode(state, new InodeId(new XdrReader(entry).int64())));
  }

  @Override
  public void copyTo(ContentSink sink) throws IOException {
    long done = 0;
    for (Map.Entry<Bytes, Bytes> block : state.scan(KeyKind.BLOCK.of(inode.id))) {
      long offset = KeyKind.lastNumber(block.getKey()) * FileBlocks.BLOCK_BYTES;
      // Blocks beyond the end of the file are garbage that has not been swept yet.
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
