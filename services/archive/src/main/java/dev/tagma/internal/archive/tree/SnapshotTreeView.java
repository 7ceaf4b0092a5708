package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotCatalog;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileAttributes;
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
 * All of an archive's snapshots as one read-only tree, with a directory for each snapshot and a
 * link {@code latest}. Thread-safe.
 *
 * <p>Directories and data are fetched only when they are read, so the tree can be served at once on
 * a machine that has only the key and the list of providers. This extends the fast recovery of
 * SafeStore (Kotla, 2008), section 5.5.2, which fetches all metadata first.
 */
public final class SnapshotTreeView implements ReadOnlyTree {
  private static final long REFRESH_MILLIS = 10_000;
  private static final Bytes LATEST = Bytes.utf8("latest");
  private static final DateTimeFormatter DIRECTORY_TIME_FORMAT =
      DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HHmmss'Z'", Locale.ROOT).withZone(ZoneOffset.UTC);

  /**
   * A file in a directory whose entries have been loaded. Only such a file, or a snapshot's top
   * directory, can be found by its id. Ids are derived from paths, so a file has the same id after
   * a restart.
   *
   * @param snapshot the id of the top directory of the file's snapshot
   * @param parent the id of the file's directory
   */
  private record LoadedFile(long snapshot, long parent, SnapshotEntry entry) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.fixed64(snapshot).fixed64(parent).value(entry);
    }
  }

  private record LongValue(long value) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.fixed64(value);
    }
  }

  /**
   * The content of the root directory. The newest snapshot is last, so that adding one does not
   * shift a listing that a client is paging through.
   *
   * @param latest the name of the newest snapshot's directory, which is the target of the link
   *     {@code latest}
   * @param changed when the list of children last changed
   * @param listedAt when the providers were last asked, in elapsed milliseconds
   */
  private record RootListing(List<Child> children, Bytes latest, Instant changed, long listedAt) {}

  private final ProviderSet providers;
  private final SnapshotCatalog catalog;
  private final ScratchSpace scratch;
  private final PackCache cache;
  private final ScratchSpace.Table<LoadedFile> loadedFiles;
  /** The id of each child of a loaded directory, by the directory's id and the child's index. */
  private final ScratchSpace.Table<LongValue> childIds;
  /** The number of children of each loaded directory, by its id. */
  private final ScratchSpace.Table<LongValue> childCounts;

  private final Map<Long, LazySnapshot> lazySnapshots = new ConcurrentHashMap<>();
  private final Lock refreshing = new ReentrantLock();
  private volatile RootListing rootListing =
      new RootListing(List.of(), Bytes.EMPTY, Instant.EPOCH, -REFRESH_MILLIS);

  /** Creates the tree and lists the snapshots. Fails if no provider answers. */
  public SnapshotTreeView(ProviderSet providers, SnapshotCatalog catalog, ScratchSpace scratch)
      throws IOException {
    this.providers = providers;
    this.catalog = catalog;
    this.scratch = scratch;
    cache = new PackCache(providers, scratch);
    loadedFiles =
        scratch.newTable(in -> new LoadedFile(in.fixed64(), in.fixed64(), SnapshotEntry.read(in)));
    childIds = scratch.newTable(in -> new LongValue(in.fixed64()));
    childCounts = scratch.newTable(in -> new LongValue(in.fixed64()));
    rootListing();
  }

  @Override
  public Optional<Node> node(long id) throws IOException {
    if (id == ROOT || id == idOf(ROOT, LATEST)) {
      RootListing listing = rootListing();
      FileKind kind = id == ROOT ? FileKind.DIRECTORY : FileKind.SYMLINK;
      return Optional.of(new Node(
          new FileAttributes(kind, 0555, 0, 0, listing.changed(), 0),
          listing.latest().size(),
          ROOT));
    }
    return loadedFiles
        .get(tableKey(id))
        .map(file -> new Node(file.entry().facts(), file.entry().content().size(), file.parent()));
  }

  @Override
  public Optional<Long> lookUp(long directory, Bytes name) throws IOException {
    if (directory == ROOT) {
      return rootListing().children().stream()
          .filter(child -> child.name().equals(name))
          .map(Child::id)
          .findFirst();
    }
    loadDirectory(directory);
    long id = idOf(directory, name);
    return loadedFiles
        .get(tableKey(id))
        .filter(file -> file.parent() == directory && file.entry().name().equals(name))
        .map(file -> id);
  }

  @Override
  public Optional<Child> child(long directory, long index) throws IOException {
    if (directory == ROOT) {
      return rootListing().children().stream().skip(index).findFirst();
    }
    if (index >= loadDirectory(directory)) {
      return Optional.empty();
    }
    long id = childIds.get(tableKey(directory, index)).orElseThrow().value();
    return Optional.of(new Child(loadedFile(id).entry().name(), id));
  }

  @Override
  public Bytes read(long id, long offset, int length) throws IOException {
    if (id == idOf(ROOT, LATEST)) {
      return rootListing().latest();
    }
    LoadedFile file = loadedFile(id);
    BlobRef content = file.entry().content();
    return Bytes.of(reader(file)
        .read(
            content,
            offset,
            (int) Math.max(0, Math.min(length, content.size() - offset)),
            !file.entry().is(FileKind.FILE)));
  }

  /**
   * Returns the root directory's listing, and first refreshes it if it is too old. Only one caller
   * asks the providers, and the others get the old listing without waiting.
   */
  private RootListing rootListing() throws IOException {
    if (providers.clock().elapsedMillis() - rootListing.listedAt() >= REFRESH_MILLIS
        && refreshing.tryLock()) {
      try {
        rootListing = listRoot();
      } finally {
        refreshing.unlock();
      }
    }
    return rootListing;
  }

  private RootListing listRoot() throws IOException {
    List<Child> listed = new ArrayList<>();
    for (SnapshotCatalog.Snapshot snapshot : catalog.list()) {
      addSnapshot(snapshot).ifPresent(listed::add);
    }
    Bytes latest =
        listed.isEmpty() ? Bytes.EMPTY : listed.get(listed.size() - 1).name();
    if (!listed.isEmpty()) {
      listed.add(0, new Child(LATEST, idOf(ROOT, LATEST)));
    }
    Instant changed = listed.equals(rootListing.children())
        ? rootListing.changed()
        : Instant.ofEpochMilli(providers.clock().wallMillis());
    return new RootListing(listed, latest, changed, providers.clock().elapsedMillis());
  }

  /**
   * Registers a snapshot's top directory, and returns its entry in the root directory. Returns
   * empty, with a warning, if that fails.
   */
  private Optional<Child> addSnapshot(SnapshotCatalog.Snapshot snapshot) {
    Bytes name =
        Bytes.utf8(DIRECTORY_TIME_FORMAT.format(
                ArchiveTime.instant(snapshot.record().time())) + "-" + snapshot.id());
    long id = idOf(ROOT, name);
    try {
      if (!lazySnapshots.containsKey(id)) {
        loadedFiles.put(
            tableKey(id), new LoadedFile(id, ROOT, SnapshotEntry.rootOf(snapshot.record())));
        lazySnapshots.put(id, new LazySnapshot(snapshot.record()));
      }
      return Optional.of(new Child(name, id));
    } catch (IOException e) {
      providers.warn("snapshot " + snapshot.id() + " is left out: " + e.getMessage());
      return Optional.empty();
    }
  }

  /**
   * Loads a directory's entries into the tables unless they are there already, and returns their
   * number.
   */
  private long loadDirectory(long id) throws IOException {
    Optional<LongValue> count = childCounts.get(tableKey(id));
    if (count.isPresent()) {
      return count.get().value();
    }
    LoadedFile directory = loadedFile(id);
    AtomicLong next = new AtomicLong();
    reader(directory).forEachEntry(directory.entry(), entry -> {
      long child = idOf(id, entry.name());
      loadedFiles.put(tableKey(child), new LoadedFile(directory.snapshot(), id, entry));
      childIds.put(tableKey(id, next.getAndIncrement()), new LongValue(child));
    });
    childCounts.put(tableKey(id), new LongValue(next.get()));
    return next.get();
  }

  private LoadedFile loadedFile(long id) throws IOException {
    return loadedFiles.get(tableKey(id)).orElseThrow();
  }

  private SnapshotReader reader(LoadedFile file) throws IOException {
    return requireNonNull(lazySnapshots.get(file.snapshot())).reader();
  }

  /**
   * Derives a file's id from its directory's id and its name. The hash is keyed with the owner's
   * secret, so that nobody can choose two names that get the same id.
   */
  private long idOf(long directory, Bytes name) {
    return providers
            .key()
            .chunkId(new Encoder().text("inode").fixed64(directory).raw(name).toArray())
            .asByteBuffer()
            .getLong()
        >>> 1;
  }

  private static Bytes tableKey(long... numbers) {
    Encoder out = new Encoder();
    LongStream.of(numbers).forEach(out::fixed64);
    return out.toBytes();
  }

  /** A snapshot whose manifest is fetched only when its content is first read. */
  private final class LazySnapshot {
    private final SnapshotRecord record;
    private @Nullable SnapshotReader reader;

    LazySnapshot(SnapshotRecord record) {
      this.record = record;
    }

    synchronized SnapshotReader reader() throws IOException {
      if (reader == null) {
        reader = new SnapshotReader(providers, scratch, cache, record);
      }
      return reader;
    }
  }
}
