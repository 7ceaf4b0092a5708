package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.files.FileAttributes;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A file or directory of the local file system, as the source of a snapshot. It keeps the
 * attributes that the file had when the node was created, and detects changes during a read.
 */
public final class LocalFileNode implements FileNode {
  private static final String ATTRIBUTES =
      "unix:mode,uid,gid,lastModifiedTime,ctime,size,dev,ino,nlink,rdev";

  /** The attributes that reveal a change to a file's content. */
  private static final String CHANGE_ATTRIBUTES = "unix:lastModifiedTime,ctime,size,dev,ino";

  /**
   * How many buffers are read between two checks of {@link #CHANGE_ATTRIBUTES}, so that the read of
   * a file that has changed is abandoned early.
   */
  private static final int READS_PER_CHECK = 16;

  /**
   * How far a file that has changed recently may grow during one read: by its own size plus this
   * many bytes, so a file of 2 GiB may reach 5 GiB. More counts as a change, because the read might
   * never end. For a file that had been unchanged for {@link #QUIET_PERIOD}, any growth is a
   * change.
   */
  private static final long MAX_GROWTH_BYTES = 1L << 30;

  /**
   * How long a file must have been unchanged before its times can be trusted to reveal the next
   * change. Times are coarse, a long write sets them only at its start, and a write through a
   * memory map sets them only if its page is clean. Linux cleans a page after about 30 s.
   */
  private static final Duration QUIET_PERIOD = Duration.ofSeconds(60);

  /** The length and checksum of the bytes that one pass over a file has read. */
  private record ReadSummary(long length, long checksum) {}

  /** What all the nodes of one source share. */
  private record TreeContext(Predicate<Path> excluded, MountTable mounts, InstantSource clock) {}

  private final RawPath path;
  private final TreeContext context;
  private final Map<String, Object> stat;

  private final int mode;
  /** The only name that this directory shows, if the source is a single file in it. */
  private final Optional<Bytes> onlyChild;
  /** The time just before the attributes were read. */
  private final Instant statTime;

  private LocalFileNode(RawPath path, TreeContext context, Optional<Bytes> onlyChild)
      throws IOException {
    statTime = context.clock().instant();
    this.path = path;
    this.context = context;
    this.onlyChild = onlyChild;
    stat = Files.readAttributes(path.path(), ATTRIBUTES, LinkOption.NOFOLLOW_LINKS);
    mode = PosixAcl.narrowMode(path, (int) number("mode"));
  }

  /**
   * Returns the top directory of a source. If the path is not a directory, returns its parent
   * directory with that one file as the only child.
   */
  public static FileNode root(Path given, Predicate<Path> excluded) throws IOException {
    return root(given, excluded, InstantSource.system());
  }

  static FileNode root(Path given, Predicate<Path> excluded, InstantSource clock)
      throws IOException {
    ConfigException.require(
        Files.exists(given),
        given.toString().indexOf('\uFFFD') < 0
            ? "there is no file or folder " + Text.printable(given.toString())
            : "the path " + Text.printable(given.toString())
                + " is not valid in the locale's encoding; name a link to it, or a folder above it");
    Path real = given.toRealPath();
    TreeContext context = new TreeContext(excluded, new MountTable(), clock);
    return Files.isDirectory(real)
        ? new LocalFileNode(RawPath.of(real), context, Optional.empty())
        : new LocalFileNode(
            RawPath.of(requireNonNull(real.getParent())),
            context,
            Optional.of(RawPath.nameOf(real)));
  }

  @Override
  public FileAttributes attributes() {
    return new FileAttributes(
        Posix.kindOf(mode),
        mode & 07777,
        (int) number("uid"),
        (int) number("gid"),
        time("lastModifiedTime"),
        Posix.unpackDevice(number("rdev")));
  }

  @Override
  public long size() {
    return number("size");
  }

  @Override
  public Bytes hardLinkId() {
    return attributes().kind() == FileKind.DIRECTORY || number("nlink") < 2
        ? Bytes.EMPTY
        : new Encoder().fixed64(number("dev")).fixed64(number("ino")).toBytes();
  }

  @Override
  public Bytes contentVersion() {
    Instant changed = time("ctime");
    Instant modified = time("lastModifiedTime");
    return attributes().kind() != FileKind.FILE || !isQuiet()
        ? Bytes.EMPTY
        : new Encoder()
            .fixed64(number("ino"))
            .number(size())
            .fixed64(changed.getEpochSecond())
            .number(changed.getNano())
            .number(modified.getNano())
            .fixed64(modified.getEpochSecond())
            .toBytes();
  }

  @Override
  public OptionalInt levelsBelowMount() throws IOException {
    return OptionalInt.of(context.mounts().levelsBelowMount(path.bytes()));
  }

  @Override
  public List<Bytes> names() throws UnreadableFileException {
    if (onlyChild.isPresent()) {
      return List.of(onlyChild.get());
    }
    try (Posix.PathHandle handle = openHandle();
        Stream<Path> entries = Files.list(handle.path())) {
      return entries
          .map(entry -> path.path().resolve(requireNonNull(entry.getFileName())))
          .filter(context.excluded().negate())
          .map(RawPath::nameOf)
          .sorted()
          .toList();
    } catch (IOException | UncheckedIOException e) {
      throw unreadable(path, e);
    }
  }

  @Override
  public Optional<FileNode> child(Bytes name) throws UnreadableFileException {
    RawPath child = path.resolve(name);
    try {
      if (name.size() > SnapshotEntry.MAX_NAME_BYTES) {
        throw new IOException("its name has more than " + SnapshotEntry.MAX_NAME_BYTES + " bytes");
      }
      return Optional.of(new LocalFileNode(child, context, Optional.empty()));
    } catch (NoSuchFileException e) {
      // Report the file as left out. It may have moved to a directory that the snapshot has already
      // read, and would then be missing without a warning.
      throw new UnreadableFileException(
          child + ": it was moved or deleted while its folder was read");
    } catch (IOException e) {
      throw unreadable(child, e);
    }
  }

  /**
   * Copies a file's bytes, or a symbolic link's target, to the sink.
   *
   * @throws FileChangedException if the file changed meanwhile, so that the sink may have got a
   *     mixture of old and new bytes
   */
  @Override
  public void copyTo(ContentSink sink) throws IOException {
    if (attributes().kind() == FileKind.SYMLINK) {
      byte[] target = orUnreadable(() -> Posix.readLink(path)).toByteArray();
      sink.write(target, target.length);
    } else if (attributes().kind() == FileKind.FILE) {
      try (Posix.PathHandle handle = orUnreadable(this::openHandle)) {
        if (isQuiet()) {
          read(handle, Long.MAX_VALUE, false, Optional.of(sink));
        } else {
          // The file changed recently, so its times may hide another change. Read it twice. If both
          // passes see the same bytes, those bytes were the whole file when the first pass reached
          // its end. So a file that only grows is copied as it was at that moment.
          ReadSummary first = read(handle, Long.MAX_VALUE, true, Optional.empty());
          if (!read(handle, first.length(), true, Optional.of(sink)).equals(first)) {
            throw new FileChangedException(path);
          }
        }
      }
    }
  }

  /**
   * Returns whether the file had been unchanged for {@link #QUIET_PERIOD} when its attributes were
   * read.
   */
  private boolean isQuiet() {
    return !time("ctime").isAfter(statTime.minus(QUIET_PERIOD));
  }

  /**
   * Makes one pass over the file, of at most {@code limit} bytes, and fails if its attributes show
   * a change.
   *
   * @param mayGrow whether to accept changed times and a changed size if the file has grown
   */
  private ReadSummary read(
      Posix.PathHandle handle, long limit, boolean mayGrow, Optional<ContentSink> sink)
      throws IOException {
    try (SparseReader reader = orUnreadable(() -> new SparseReader(handle, size(), limit))) {
      for (long reads = 1; ; reads++) {
        long hole = orUnreadable(reader::skipHole);
        int length = orUnreadable(reader::read);
        if (reader.position() - size() - MAX_GROWTH_BYTES > size()) {
          throw new FileChangedException(path);
        }
        if (length == 0 || reads % READS_PER_CHECK == 0) {
          requireUnchanged(handle, mayGrow);
        }
        if (sink.isPresent()) {
          if (hole > 0) {
            sink.get().skip(hole);
          }
          sink.get().write(reader.bytes(), length);
        }
        if (length == 0) {
          return new ReadSummary(reader.position(), reader.checksum());
        }
      }
    }
  }

  private void requireUnchanged(Posix.PathHandle handle, boolean mayGrow) throws IOException {
    Map<String, Object> now =
        orUnreadable(() -> Files.readAttributes(handle.path(), CHANGE_ATTRIBUTES));
    boolean hasGrown = ((Number) requireNonNull(now.get("size"))).longValue() > size();
    Collection<String> mustMatch = mayGrow && hasGrown ? List.of("dev", "ino") : now.keySet();
    if (!mustMatch.stream().allMatch(name -> Objects.equals(stat.get(name), now.get(name)))) {
      throw new FileChangedException(path);
    }
  }

  /**
   * Opens a handle on the file, and checks that it is still of the same kind. Since its attributes
   * were read, whoever owns the folder could have replaced the file with a pipe, or a directory
   * above it with a link to secret files.
   */
  private Posix.PathHandle openHandle() throws IOException {
    Posix.PathHandle handle = Posix.openHandle(path);
    if (attributes().kind() == FileKind.FILE
        ? !Files.isRegularFile(handle.path())
        : !Files.isDirectory(handle.path())) {
      handle.close();
      throw new IOException("it was replaced while it was read");
    }
    return handle;
  }

  private interface FileAction<T> {
    T run() throws IOException;
  }

  /**
   * Runs an action on this file, and marks its failure as one that only leaves the file out.
   * Failures of the archive are not marked, because they must end the snapshot.
   */
  private <T> T orUnreadable(FileAction<T> action) throws UnreadableFileException {
    try {
      return action.run();
    } catch (IOException e) {
      throw unreadable(path, e);
    }
  }

  private static UnreadableFileException unreadable(RawPath path, Exception cause) {
    String reason = Text.reason(cause);
    return new UnreadableFileException(
        reason.contains(path.toString()) ? reason : path + ": " + reason);
  }

  private long number(String attribute) {
    return ((Number) requireNonNull(stat.get(attribute))).longValue();
  }

  private Instant time(String attribute) {
    return ((FileTime) requireNonNull(stat.get(attribute))).toInstant();
  }
}
