package dev.tagma.internal.fs;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.State;
import dev.tagma.internal.files.FileAttributes;
import dev.tagma.internal.files.ReadOnlyTree;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeId;
import dev.tagma.internal.fs.store.InodeKind;
import dev.tagma.internal.fs.store.KeyKind;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.NfsTime;
import dev.tagma.internal.xdr.XdrWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/**
 * Answers file system requests from a {@link ReadOnlyTree} instead of a cluster. It presents the
 * tree to {@link FsService} as if it were the replicated state, so that both share the code of all
 * procedures. Thread-safe.
 */
public final class ReadOnlyTreeService {
  /**
   * The cookie of each directory's first entry. A cookie is the number by which READDIR resumes a
   * listing, and the entry at index i has the cookie {@code FIRST_ENTRY_COOKIE - i}. Cookies count
   * down because the service lists the highest first.
   */
  private static final long FIRST_ENTRY_COOKIE = Integer.MAX_VALUE;

  private static final Caller READER = Caller.of("tree", Caller.Role.READ_ONLY);

  private final ReadOnlyTree tree;
  private final Consumer<IOException> onFailure;

  public ReadOnlyTreeService(ReadOnlyTree tree, Consumer<IOException> onFailure) {
    this.tree = tree;
    this.onFailure = onFailure;
  }

  /**
   * Returns the encoded response to an encoded request, and may block while it reads the tree.
   * Every command fails with {@code NFS3ERR_ROFS}, and a failure to read the tree gives
   * {@code NFS3ERR_IO}.
   */
  public Bytes answer(Bytes request) {
    NfsProcedure procedure = FsRequest.decode(request).procedure();
    if (procedure.isCommand()) {
      return new FsResponse(FsResponse.Progress.DONE, procedure.failureResult(NfsStatus.ROFS))
          .encode();
    }
    try {
      return new FsService().query(request, new TreeState());
    } catch (UncheckedIOException e) {
      onFailure.accept(requireNonNull(e.getCause()));
      return new FsResponse(FsResponse.Progress.DONE, procedure.failureResult(NfsStatus.IO))
          .encode();
    }
  }

  private static Bytes encodeInode(InodeId id, ReadOnlyTree.Node node) {
    FileAttributes attributes = node.attributes();
    Inode inode = new Inode(id, InodeKind.valueOf(attributes.kind().name()), 0);
    inode.mode = attributes.mode();
    inode.uid = attributes.uid();
    inode.gid = attributes.gid();
    inode.device = attributes.device();
    // A directory also reports one link. That tells tools such as find that the link count does not
    // reveal the number of subdirectories.
    inode.links = 1;
    inode.size = inode.isDirectory() ? inode.size : node.size();
    inode.storedBytes = inode.size;
    Instant modified = attributes.modified();
    inode.mtime = new NfsTime(
        Math.max(0, Math.min(modified.getEpochSecond(), 0xffffffffL)), modified.getNano());
    inode.atime = inode.mtime;
    inode.ctime = inode.mtime;
    inode.parent = new InodeId(node.parent());
    inode.lastCookie = FIRST_ENTRY_COOKIE;
    return inode.encode();
  }

  /**
   * Presents the tree as the file system's state, by computing the value of each inode, block, name
   * or listing key when it is read.
   */
  private final class TreeState implements State {
    private static final int INODE_KEY_BYTES = 2 + Long.BYTES;

    @Override
    public Optional<Bytes> get(Bytes key) {
      InodeId id = KeyKind.inodeIdOf(key.slice(0, INODE_KEY_BYTES));
      try {
        if (key.startsWith(KeyKind.INODE.prefix())) {
          return tree.node(id.number()).map(node -> encodeInode(id, node));
        } else if (key.startsWith(KeyKind.BLOCK.prefix())) {
          return Optional.of(tree.read(
              id.number(),
              KeyKind.lastNumber(key) * FileBlocks.BLOCK_BYTES,
              FileBlocks.BLOCK_BYTES));
        }
        return tree.lookUp(id.number(), key.slice(INODE_KEY_BYTES, key.size()))
            .map(child -> new XdrWriter().int64(child).int64(0).toBytes());
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    @Override
    public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
      if (!prefix.startsWith(KeyKind.LISTING.prefix())) {
        return List.of();
      }
      InodeId directory = KeyKind.inodeIdOf(prefix);
      return () -> LongStream.iterate(
              Math.min(FIRST_ENTRY_COOKIE, ~KeyKind.lastNumber(from)), cookie -> cookie - 1)
          .mapToObj(cookie -> listingEntry(directory, cookie))
          .takeWhile(Optional::isPresent)
          .map(Optional::orElseThrow)
          .iterator();
    }

    @Override
    public Instant time() {
      return Instant.EPOCH;
    }

    @Override
    public Caller client() {
      return READER;
    }

    private Optional<Map.Entry<Bytes, Bytes>> listingEntry(InodeId directory, long cookie) {
      try {
        return tree.child(directory.number(), FIRST_ENTRY_COOKIE - cookie)
            .map(child -> Map.entry(
                KeyKind.LISTING.of(directory, ~cookie),
                new XdrWriter().opaque(child.name()).int64(child.id()).toBytes()));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
