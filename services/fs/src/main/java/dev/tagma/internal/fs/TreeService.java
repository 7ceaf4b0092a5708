package dev.tagma.internal.fs;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.State;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.ReadOnlyTree;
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
 * Answers the file system's requests from a read-only tree, by showing that tree to the service as
 * a state. Thread-safe.
 */
public final class TreeService {
  /** Cookies count down from here, one for each entry. */
  private static final long LAST_COOKIE = Integer.MAX_VALUE;

  private static final Caller READER = Caller.of("tree", Caller.Role.READ_ONLY);

  private final ReadOnlyTree tree;
  private final Consumer<IOException> onFailure;

  public TreeService(ReadOnlyTree tree, Consumer<IOException> onFailure) {
    this.tree = tree;
    this.onFailure = onFailure;
  }

  /** Takes a command or a query, and may block. */
  public Bytes answer(Bytes request) {
    Procedure procedure = Request.decode(request).procedure();
    if (procedure.changes()) {
      return new Response(Response.Progress.DONE, procedure.failure(Status.ROFS)).encode();
    }
    try {
      return new FsService().query(request, new TreeState());
    } catch (UncheckedIOException e) {
      onFailure.accept(requireNonNull(e.getCause()));
      return new Response(Response.Progress.DONE, procedure.failure(Status.IO)).encode();
    }
  }

  private static Bytes inode(NodeId id, ReadOnlyTree.Node node) {
    FileFacts facts = node.facts();
    Inode inode = new Inode(id, Kind.valueOf(facts.kind().name()), 0);
    inode.mode = facts.mode();
    inode.uid = facts.uid();
    inode.gid = facts.gid();
    inode.device = facts.device();
    // Also of a directory: to find, 1 means that its subdirectories have not been counted.
    inode.links = 1;
    inode.size = inode.isDirectory() ? inode.size : node.size();
    inode.stored = inode.size;
    Instant modified = facts.modified();
    inode.modified = new Moment(
        Math.max(0, Math.min(modified.getEpochSecond(), 0xffffffffL)), modified.getNano());
    inode.accessed = inode.modified;
    inode.changed = inode.modified;
    inode.parent = new NodeId(node.parent());
    inode.lastCookie = LAST_COOKIE;
    return inode.encode();
  }

  private final class TreeState implements State {
    private static final int NODE_KEY_BYTES = 2 + Long.BYTES;

    @Override
    public Optional<Bytes> get(Bytes key) {
      NodeId id = Space.node(key.slice(0, NODE_KEY_BYTES));
      try {
        if (key.startsWith(Space.INODE.all())) {
          return tree.node(id.number()).map(node -> inode(id, node));
        } else if (key.startsWith(Space.BLOCK.all())) {
          return Optional.of(tree.read(
              id.number(), Space.lastNumber(key) * Blocks.BLOCK_BYTES, Blocks.BLOCK_BYTES));
        }
        return tree.lookUp(id.number(), key.slice(NODE_KEY_BYTES, key.size()))
            .map(child -> new XdrWriter().int64(child).int64(0).toBytes());
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    @Override
    public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
      if (!prefix.startsWith(Space.LISTING.all())) {
        return List.of();
      }
      NodeId directory = Space.node(prefix);
      return () -> LongStream.iterate(
              Math.min(LAST_COOKIE, ~Space.lastNumber(from)), cookie -> cookie - 1)
          .mapToObj(cookie -> listing(directory, cookie))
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

    private Optional<Map.Entry<Bytes, Bytes>> listing(NodeId directory, long cookie) {
      try {
        return tree.child(directory.number(), LAST_COOKIE - cookie)
            .map(child -> Map.entry(
                Space.LISTING.of(directory, ~cookie),
                new XdrWriter().opaque(child.name()).int64(child.id()).toBytes()));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
