package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.Snapshots;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.ReadOnlyTree;
import java.io.IOException;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * All snapshots as one read-only tree, with a directory for each. Nothing is fetched before it is
 * looked at, so it serves at once on a machine that has only the key. Thread-safe.
 */
public final class Gallery implements ReadOnlyTree {
  private static final long REFRESH_MILLIS = 10_000;
  private static final Bytes LATEST = Bytes.utf8("latest");
  private static final DateTimeFormatter NAMES =
      DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HHmmss'Z'", Locale.ROOT).withZone(ZoneOffset.UTC);

  /** A file that a client has been told of. Numbers come from paths, so they outlive a restart. */
  private record Known(long snapshot, long parent, Entry entry) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.fixed64(snapshot).fixed64(parent).value(entry);
    }
  }

  private record Whole(long value) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.fixed64(value);
    }
  }

  /**
   * What the top directory holds. The newest is last, so it shifts no listing that is under way.
   */
  private record Top(List<Child> children, Bytes latest, Instant changed, long listedAt) {}

  private final Panel panel;
  private final Snapshots snapshots;
  private final Scratch scratch;
  private final PackCache cache;
  private final Scratch.Table<Known> known;
  private final Scratch.Table<Whole> children;
  private final Scratch.Table<Whole> counts;
  private final Map<Long, Exhibit> exhibits = new ConcurrentHashMap<>();
  private final Lock refreshing = new ReentrantLock();
  private volatile Top top = new Top(List.of(), Bytes.EMPTY, Instant.EPOCH, -REFRESH_MILLIS);

  /** Lists the snapshots, and fails if no provider answers. */
  public Gallery(Panel panel, Snapshots snapshots, Scratch scratch) throws IOException {
    this.panel = panel;
    this.snapshots = snapshots;
    this.scratch = scratch;
    cache = new PackCache(panel, scratch);
    known = scratch.newTable(in -> new Known(in.fixed64(), in.fixed64(), Entry.read(in)));
    children = scratch.newTable(in -> new Whole(in.fixed64()));
    counts = scratch.newTable(in -> new Whole(in.fixed64()));
    top();
  }

  @Override
  public Optional<Node> node(long id) throws IOException {
    if (id == ROOT || id == idOf(ROOT, LATEST)) {
      Top now = top();
      FileKind kind = id == ROOT ? FileKind.DIRECTORY : FileKind.SYMLINK;
      return Optional.of(new Node(
          new FileFacts(kind, 0555, 0, 0, now.changed(), 0), now.latest().size(), ROOT));
    }
    return known
        .get(key(id))
        .map(file -> new Node(file.entry().facts(), file.entry().content().size(), file.parent()));
  }

  @Override
  public Optional<Long> lookUp(long directory, Bytes name) throws IOException {
    if (directory == ROOT) {
      return top().children().stream()
          .filter(child -> child.name().equals(name))
          .map(Child::id)
          .findFirst();
    }
    expand(directory);
    long id = idOf(directory, name);
    return known
        .get(key(id))
        .filter(file -> file.parent() == directory && file.entry().name().equals(name))
        .map(file -> id);
  }

  @Override
  public Optional<Child> child(long directory, long index) throws IOException {
    if (directory == ROOT) {
      return top().children().stream().skip(index).findFirst();
    }
    if (index >= expand(directory)) {
      return Optional.empty();
    }
    long id = children.get(key(directory, index)).orElseThrow().value();
    return Optional.of(new Child(file(id).entry().name(), id));
  }

  @Override
  public Bytes read(long id, long offset, int length) throws IOException {
    if (id == idOf(ROOT, LATEST)) {
      return top().latest();
    }
    Known file = file(id);
    Ref content = file.entry().content();
    return Bytes.of(reader(file)
        .read(
            content,
            offset,
            (int) Math.max(0, Math.min(length, content.size() - offset)),
            !file.entry().is(FileKind.FILE)));
  }

  /** One caller asks the providers, and the others do not wait for it. */
  private Top top() throws IOException {
    if (panel.clock().elapsedMillis() - top.listedAt() >= REFRESH_MILLIS && refreshing.tryLock()) {
      try {
        top = list();
      } finally {
        refreshing.unlock();
      }
    }
    return top;
  }

  private Top list() throws IOException {
    List<Child> listed = new ArrayList<>();
    for (Snapshots.Snapshot snapshot : snapshots.list()) {
      exhibit(snapshot).ifPresent(listed::add);
    }
    Bytes latest =
        listed.isEmpty() ? Bytes.EMPTY : listed.get(listed.size() - 1).name();
    if (!listed.isEmpty()) {
      listed.add(0, new Child(LATEST, idOf(ROOT, LATEST)));
    }
    Instant changed = listed.equals(top.children())
        ? top.changed()
        : Instant.ofEpochMilli(panel.clock().wallMillis());
    return new Top(listed, latest, changed, panel.clock().elapsedMillis());
  }

  private Optional<Child> exhibit(Snapshots.Snapshot snapshot) {
    Bytes name =
        Bytes.utf8(NAMES.format(Times.instant(snapshot.record().time())) + "-" + snapshot.id());
    long id = idOf(ROOT, name);
    try {
      if (!exhibits.containsKey(id)) {
        known.put(key(id), new Known(id, ROOT, Entry.rootOf(snapshot.record())));
        exhibits.put(id, new Exhibit(snapshot.record()));
      }
      return Optional.of(new Child(name, id));
    } catch (IOException e) {
      panel.warn("snapshot " + snapshot.id() + " is left out: " + e.getMessage());
      return Optional.empty();
    }
  }

  /** Makes a directory's entries known, and returns how many there are. */
  private long expand(long id) throws IOException {
    Optional<Whole> count = counts.get(key(id));
    if (count.isPresent()) {
      return count.get().value();
    }
    Known directory = file(id);
    AtomicLong next = new AtomicLong();
    reader(directory).forEachEntry(directory.entry(), entry -> {
      long child = idOf(id, entry.name());
      known.put(key(child), new Known(directory.snapshot(), id, entry));
      children.put(key(id, next.getAndIncrement()), new Whole(child));
    });
    counts.put(key(id), new Whole(next.get()));
    return next.get();
  }

  private Known file(long id) throws IOException {
    return known.get(key(id)).orElseThrow();
  }

  private SnapshotReader reader(Known file) throws IOException {
    return requireNonNull(exhibits.get(file.snapshot())).reader();
  }

  /** Keyed, so that nobody can give two files one number on purpose. */
  private long idOf(long directory, Bytes name) {
    return panel
            .key()
            .chunkId(new Encoder().text("inode").fixed64(directory).raw(name).toArray())
            .asByteBuffer()
            .getLong()
        >>> 1;
  }

  private static Bytes key(long... numbers) {
    Encoder out = new Encoder();
    LongStream.of(numbers).forEach(out::fixed64);
    return out.toBytes();
  }

  /** A snapshot, whose list of packs is fetched when it is first entered. */
  private final class Exhibit {
    private final SnapshotRecord record;
    private @Nullable SnapshotReader reader;

    Exhibit(SnapshotRecord record) {
      this.record = record;
    }

    synchronized SnapshotReader reader() throws IOException {
      if (reader == null) {
        reader = new SnapshotReader(panel, scratch, cache, record);
      }
      return reader;
    }
  }
}
