package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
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

/** A file of this machine. */
public final class LocalNode implements FileNode {
  private static final String ATTRIBUTES =
      "unix:mode,uid,gid,lastModifiedTime,ctime,size,dev,ino,nlink,rdev";

  /** What a change to a file's content shows in. */
  private static final String CHANGE_ATTRIBUTES = "unix:lastModifiedTime,ctime,size,dev,ino";

  /** So many windows are read between two looks at those, so that a read in vain ends early. */
  private static final int WINDOWS_PER_CHECK = 16;

  /** A file that gains more than this and its own size during one read may never end. */
  private static final long MAX_GROWTH_BYTES = 1L << 30;

  /**
   * A file that changed more lately could change again without its times showing it. Times are
   * coarse, a long write sets them only at its start, and a write through a memory map sets them
   * only if its page is clean. Linux cleans a page after some 30 s.
   */
  private static final Duration SETTLED = Duration.ofSeconds(60);

  /** What one read of a file has found. */
  private record Content(long length, long checksum) {}

  /** What all the nodes of one tree share. */
  private record Tree(Predicate<Path> excluded, Mounts mounts, InstantSource clock) {}

  private final RawPath path;
  private final Tree tree;
  private final Map<String, Object> stat;

  private final int mode;
  private final Optional<Bytes> only;
  private final Instant seenAt;

  private LocalNode(RawPath path, Tree tree, Optional<Bytes> only) throws IOException {
    seenAt = tree.clock().instant();
    this.path = path;
    this.tree = tree;
    this.only = only;
    stat = Files.readAttributes(path.path(), ATTRIBUTES, LinkOption.NOFOLLOW_LINKS);
    mode = AccessList.narrow(path, (int) number("mode"));
  }

  /** Returns a directory, or for anything else its directory with just that in it. */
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
    Tree tree = new Tree(excluded, new Mounts(), clock);
    return Files.isDirectory(real)
        ? new LocalNode(RawPath.of(real), tree, Optional.empty())
        : new LocalNode(
            RawPath.of(requireNonNull(real.getParent())), tree, Optional.of(RawPath.nameOf(real)));
  }

  @Override
  public FileFacts facts() {
    return new FileFacts(
        Posix.kindOf(mode),
        mode & 07777,
        (int) number("uid"),
        (int) number("gid"),
        time("lastModifiedTime"),
        Posix.device(number("rdev")));
  }

  @Override
  public long size() {
    return number("size");
  }

  @Override
  public Bytes identity() {
    return facts().kind() == FileKind.DIRECTORY || number("nlink") < 2
        ? Bytes.EMPTY
        : new Encoder().fixed64(number("dev")).fixed64(number("ino")).toBytes();
  }

  @Override
  public Bytes version() {
    Instant changed = time("ctime");
    Instant modified = time("lastModifiedTime");
    return facts().kind() != FileKind.FILE || !isSettled()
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
    return OptionalInt.of(tree.mounts().levelsBelowMount(path.bytes()));
  }

  @Override
  public List<Bytes> names() throws Unreadable {
    if (only.isPresent()) {
      return List.of(only.get());
    }
    try (Posix.Pin pin = pin();
        Stream<Path> entries = Files.list(pin.path())) {
      return entries
          .map(entry -> path.path().resolve(requireNonNull(entry.getFileName())))
          .filter(tree.excluded().negate())
          .map(RawPath::nameOf)
          .sorted()
          .toList();
    } catch (IOException | UncheckedIOException e) {
      throw unreadable(path, e);
    }
  }

  @Override
  public Optional<FileNode> child(Bytes name) throws Unreadable {
    RawPath child = path.resolve(name);
    try {
      if (name.size() > Entry.MAX_NAME_BYTES) {
        throw new IOException("its name has more than " + Entry.MAX_NAME_BYTES + " bytes");
      }
      return Optional.of(new LocalNode(child, tree, Optional.empty()));
    } catch (NoSuchFileException e) {
      // If it was moved to where the snapshot has already been, no other name shows it.
      throw new Unreadable(child + ": it was moved or deleted while its folder was read");
    } catch (IOException e) {
      throw unreadable(child, e);
    }
  }

  /**
   * Throws {@link FileChanged} if the bytes that it has given may never have been the file's
   * together.
   */
  @Override
  public void copyTo(Sink sink) throws IOException {
    if (facts().kind() == FileKind.SYMLINK) {
      byte[] target = reading(() -> Posix.readLink(path)).toByteArray();
      sink.write(target, target.length);
    } else if (facts().kind() == FileKind.FILE) {
      try (Posix.Pin pin = reading(this::pin)) {
        if (isSettled()) {
          read(pin, Long.MAX_VALUE, false, Optional.of(sink));
        } else {
          // Bytes that are the same before and after the first read reached the end were the whole
          // file at that moment. So a log that only grows is copied as it then was.
          Content first = read(pin, Long.MAX_VALUE, true, Optional.empty());
          if (!read(pin, first.length(), true, Optional.of(sink)).equals(first)) {
            throw new FileChanged(path);
          }
        }
      }
    }
  }

  private boolean isSettled() {
    return !time("ctime").isAfter(seenAt.minus(SETTLED));
  }

  private Content read(Posix.Pin pin, long limit, boolean mayGrow, Optional<Sink> sink)
      throws IOException {
    try (SparseReader reader = reading(() -> new SparseReader(pin, size(), limit))) {
      for (long windows = 1; ; windows++) {
        long hole = reading(reader::skipHole);
        int length = reading(reader::read);
        if (reader.position() - size() - MAX_GROWTH_BYTES > size()) {
          throw new FileChanged(path);
        }
        if (length == 0 || windows % WINDOWS_PER_CHECK == 0) {
          requireUnchanged(pin, mayGrow);
        }
        if (sink.isPresent()) {
          if (hole > 0) {
            sink.get().skip(hole);
          }
          sink.get().write(reader.bytes(), length);
        }
        if (length == 0) {
          return new Content(reader.position(), reader.checksum());
        }
      }
    }
  }

  private void requireUnchanged(Posix.Pin pin, boolean mayGrow) throws IOException {
    Map<String, Object> now = reading(() -> Files.readAttributes(pin.path(), CHANGE_ATTRIBUTES));
    boolean hasGrown = ((Number) requireNonNull(now.get("size"))).longValue() > size();
    Collection<String> fixed = mayGrow && hasGrown ? List.of("dev", "ino") : now.keySet();
    if (!fixed.stream().allMatch(name -> Objects.equals(stat.get(name), now.get(name)))) {
      throw new FileChanged(path);
    }
  }

  /** Whoever owns the folder could since have put a pipe here, or a link to a secret above. */
  private Posix.Pin pin() throws IOException {
    Posix.Pin pin = Posix.pin(path);
    if (facts().kind() == FileKind.FILE
        ? !Files.isRegularFile(pin.path())
        : !Files.isDirectory(pin.path())) {
      pin.close();
      throw new IOException("it was replaced while it was read");
    }
    return pin;
  }

  private interface Read<T> {
    T run() throws IOException;
  }

  /** Tells this file's failures from those of the archive, which must end the snapshot. */
  private <T> T reading(Read<T> read) throws Unreadable {
    try {
      return read.run();
    } catch (IOException e) {
      throw unreadable(path, e);
    }
  }

  private static Unreadable unreadable(RawPath path, Exception cause) {
    String reason = Text.reason(cause);
    return new Unreadable(reason.contains(path.toString()) ? reason : path + ": " + reason);
  }

  private long number(String attribute) {
    return ((Number) requireNonNull(stat.get(attribute))).longValue();
  }

  private Instant time(String attribute) {
    return ((FileTime) requireNonNull(stat.get(attribute))).toInstant();
  }
}
