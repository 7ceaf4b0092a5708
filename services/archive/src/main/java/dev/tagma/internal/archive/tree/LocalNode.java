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
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** A file of this machine. */
public final class LocalNode implements FileNode {
  private static final String ATTRIBUTES =
      "unix:mode,uid,gid,lastModifiedTime,ctime,size,dev,ino,nlink,rdev";
  private static final int READ_BYTES = 256 << 10;

  /** A file that changed more lately could change again without its times showing it. */
  private static final Duration SETTLED = Duration.ofSeconds(2);

  private final RawPath path;
  private final Predicate<Path> excluded;
  private final Map<String, Object> stat;
  private final Optional<Bytes> only;
  private final Instant seenAt = Instant.now();

  private LocalNode(RawPath path, Predicate<Path> excluded, Optional<Bytes> only)
      throws IOException {
    this.path = path;
    this.excluded = excluded;
    this.only = only;
    stat = Files.readAttributes(path.path(), ATTRIBUTES, LinkOption.NOFOLLOW_LINKS);
  }

  /** Returns a directory, or for anything else its directory with just that in it. */
  public static FileNode root(Path given, Predicate<Path> excluded) throws IOException {
    ConfigException.require(
        Files.exists(given), "there is no file or folder " + Text.printable(given.toString()));
    Path real = given.toRealPath();
    return Files.isDirectory(real)
        ? new LocalNode(RawPath.of(real), excluded, Optional.empty())
        : new LocalNode(
            RawPath.of(requireNonNull(real.getParent())),
            excluded,
            Optional.of(RawPath.nameOf(real)));
  }

  @Override
  public FileFacts facts() {
    int mode = (int) number("mode");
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
    return facts().kind() != FileKind.FILE || changed.isAfter(seenAt.minus(SETTLED))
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
  public List<Bytes> names() throws Unreadable {
    if (only.isPresent()) {
      return List.of(only.get());
    }
    try (Posix.Pin pin = pin();
        Stream<Path> entries = Files.list(pin.path())) {
      return entries
          .map(entry -> path.path().resolve(requireNonNull(entry.getFileName())))
          .filter(excluded.negate())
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
      return Optional.of(new LocalNode(child, excluded, Optional.empty()));
    } catch (NoSuchFileException deletedMeanwhile) {
      return Optional.empty();
    } catch (IOException e) {
      throw unreadable(child, e);
    }
  }

  @Override
  public void copyTo(Sink sink) throws IOException {
    if (facts().kind() == FileKind.SYMLINK) {
      byte[] target = reading(() -> Posix.readLink(path)).toByteArray();
      sink.write(target, target.length);
    } else if (facts().kind() == FileKind.FILE) {
      byte[] buffer = new byte[(int) Math.min(READ_BYTES, size() + 1)];
      try (Posix.Pin pin = reading(this::pin);
          InputStream in = reading(() -> Files.newInputStream(pin.path()))) {
        for (int count; (count = reading(() -> in.read(buffer))) >= 0; ) {
          sink.write(buffer, count);
        }
      }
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
