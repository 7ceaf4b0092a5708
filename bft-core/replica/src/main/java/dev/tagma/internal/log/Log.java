package dev.tagma.internal.log;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.util.Halt;
import java.io.Closeable;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ConcurrentNavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * An append-only log of records, in segments. One thread writes, and any may read.
 *
 * <p>A power cut may lose or garble any part of what was not synced, so a bad record with good ones
 * after it can still be a torn tail. It is damage if anything shows that it had been synced: a
 * later segment, a later record's header, or the file {@code synced}, which is rewritten after each
 * sync and so also shows a tail that has vanished whole. That file is itself synced only at a start
 * and a stop; being stale or torn only makes it show less.
 */
public final class Log implements Closeable {
  public static final int SEGMENT_BYTES = 32 << 20;

  /** Only the newest segments hold a descriptor, since a replica that lags can have thousands. */
  public static final int OPEN_SEGMENTS = 16;

  private static final String SYNCED = "synced";

  /**
   * How a log is kept.
   *
   * @param owner names the cluster and the replica
   * @param boot an id that changes when the machine restarts
   */
  public record Settings(Digest owner, Durability durability, String boot, int segmentBytes) {}

  /** Takes the records of a log that is being opened. */
  public interface Replay {
    void record(long address, byte[] record);
  }

  /** Stops a replica that can no longer keep its promises. */
  public static final class Lost extends Halt {
    private Lost(String message) {
      super(message);
    }
  }

  private final Disk disk;
  private final Settings settings;
  private final ConcurrentNavigableMap<Long, Segment> segments = new ConcurrentSkipListMap<>();
  private final Disk.Handle syncedFile;
  private Manifest manifest;
  private long end;
  private long synced;

  private Log(Disk disk, Settings settings, Manifest manifest) throws IOException {
    this.disk = disk;
    this.settings = settings;
    this.manifest = manifest;
    syncedFile = disk.open(SYNCED);
  }

  /** Makes an empty log. Only a new replica may have one: any other would forget its promises. */
  public static void create(Disk disk, Digest owner, long salt) throws IOException {
    Segment.create(disk, 0, salt).close();
    new Manifest(owner, salt, "", List.of(0L)).store(disk);
  }

  /**
   * Opens a log, cuts a torn tail, and replays the rest, all of which is then durable.
   *
   * @throws Halt if the log is missing, damaged, or another replica's
   */
  public static Log open(Disk disk, Settings settings, Replay replay) throws IOException {
    Log log = new Log(disk, settings, manifest(disk, settings));
    try {
      log.recover(replay);
      return log;
    } catch (IOException | RuntimeException e) {
      log.close();
      throw e;
    }
  }

  /** Returns by how much a record advances the address. */
  public static int footprint(byte[] record) {
    return Segment.HEADER_BYTES + record.length;
  }

  /** Returns the reason to stop a replica that can no longer keep its promises. */
  public static Halt lost(String problem) {
    return new Lost(
        problem
            + ". This replica may have forgotten what it promised, so it must not vote again, and counts"
            + " as one of the f faulty ones. Do not give it an empty or older log: use 'tagma admin recover', or 'tagma admin replace-replica'");
  }

  /** Returns the address of the next record. */
  public long end() {
    return end;
  }

  public void append(List<byte[]> records) throws IOException {
    if (end - last().start() >= settings.segmentBytes()) {
      sync();
      add(Segment.create(disk, end, manifest.salt()));
      store(manifest.unsyncedBoot(), segments.keySet());
    }
    end = last().write(end, synced, records);
  }

  /** Makes all that was appended as durable as the settings ask. */
  public void sync() throws IOException {
    if (synced == end) {
      return;
    }
    if (settings.durability() == Durability.SYNC) {
      syncOrDiscard();
    }
    noteSynced();
  }

  /** Returns whether the record at an address has not been dropped. */
  public boolean holds(long address) {
    return segments.floorKey(address) != null;
  }

  public byte[] read(long address) throws IOException {
    Segment segment = requireNonNull(segments.floorEntry(address)).getValue();
    byte[] record = segment.read(address);
    if (record == null) {
      throw damaged(segment, address);
    }
    return record;
  }

  public boolean hasSegmentBefore(long address) {
    Long holder = segments.floorKey(address);
    return holder != null && segments.lowerKey(holder) != null;
  }

  /** Deletes the segments that lie wholly below an address. */
  public void dropBefore(long address) throws IOException {
    if (!hasSegmentBefore(address)) {
      return;
    }
    long keep = requireNonNull(segments.floorKey(address));
    store(manifest.unsyncedBoot(), segments.tailMap(keep).keySet());
    for (Segment segment : segments.headMap(keep).values()) {
      segments.remove(segment.start());
      segment.close();
      disk.delete(Segment.name(segment.start()));
    }
  }

  /** Syncs everything and records a clean stop, after which a reboot loses nothing. */
  public void finish() throws IOException {
    syncSegments();
    sync();
    syncedFile.sync();
    store("", segments.keySet());
  }

  @Override
  public void close() throws IOException {
    for (Segment segment : segments.values()) {
      segment.close();
    }
    syncedFile.close();
  }

  private static Manifest manifest(Disk disk, Settings settings) throws IOException {
    if (!disk.list().contains(Manifest.FILE)) {
      throw lost("the log in " + disk + " is missing");
    }
    Manifest manifest;
    try {
      manifest = Manifest.load(disk);
    } catch (MalformedException e) {
      throw unreadable(disk, Manifest.FILE, e);
    }
    if (!manifest.owner().equals(settings.owner())) {
      throw new Halt("the log in " + disk
          + " belongs to another replica or cluster; put this replica's own data folder back");
    }
    if (!manifest.unsyncedBoot().isEmpty() && !manifest.unsyncedBoot().equals(settings.boot())) {
      throw lost(
          "the machine restarted while the log in " + disk + " was open with 'durability: os'");
    }
    return manifest;
  }

  private void recover(Replay replay) throws IOException {
    openSegments();
    end = segments.firstKey();
    for (Segment segment : segments.values()) {
      if (segment.start() != end) {
        throw damaged(requireNonNull(segments.lowerEntry(segment.start())).getValue(), end);
      }
      for (byte[] record; (record = segment.read(end)) != null; end += footprint(record)) {
        replay.record(end, record);
      }
    }
    if (end < knownSynced() || last().showsSynced(end)) {
      throw damaged(last(), end);
    }
    last().cut(end);
    // After a crash of the process alone, what was just read may be in the page cache only.
    syncSegments();
    noteSynced();
    syncedFile.sync();
    store(settings.durability() == Durability.OS ? settings.boot() : "", segments.keySet());
    deleteLeftovers();
  }

  private void openSegments() throws IOException {
    List<String> names = disk.list();
    for (long start : manifest.segments()) {
      if (!names.contains(Segment.name(start))) {
        throw lost("the log in " + disk + " is missing its file " + Segment.name(start));
      }
      Segment segment = Segment.open(disk, start, manifest.salt());
      add(segment);
      try {
        segment.checkHeader();
      } catch (MalformedException e) {
        throw unreadable(disk, Segment.name(start), e);
      }
    }
    for (long start : unlisted()) {
      try (Segment stray = Segment.open(disk, start, manifest.salt())) {
        if (start > segments.firstKey() && stray.limit() > start) {
          throw lost("the manifest in " + disk + " is older than the file " + Segment.name(start));
        }
      }
    }
  }

  private void add(Segment newest) throws IOException {
    segments.put(newest.start(), newest);
    Optional<Segment> old =
        segments.descendingMap().values().stream().skip(OPEN_SEGMENTS).findFirst();
    if (old.isPresent()) {
      old.get().release();
    }
  }

  /** Deletes what a crash left of a segment that was being created or dropped. */
  private void deleteLeftovers() throws IOException {
    for (long start : unlisted()) {
      disk.delete(Segment.name(start));
    }
  }

  private long[] unlisted() throws IOException {
    return disk.list().stream()
        .flatMapToLong(name -> Segment.startOf(name).stream())
        .filter(start -> !segments.containsKey(start))
        .toArray();
  }

  private void noteSynced() throws IOException {
    synced = end;
    syncedFile.write(0, FileFormat.seal(out -> out.fixed64(synced)));
  }

  private long knownSynced() throws IOException {
    try {
      return FileFormat.unseal(syncedFile, Decoder::fixed64);
    } catch (MalformedException torn) {
      return 0;
    }
  }

  /** Linux marks pages clean when their sync fails, so a restart would take them for durable. */
  private void syncOrDiscard() throws IOException {
    try {
      last().sync();
    } catch (IOException failed) {
      try {
        last().cut(synced);
      } catch (IOException also) {
        failed.addSuppressed(also);
      }
      throw failed;
    }
  }

  private void syncSegments() throws IOException {
    for (Segment segment : segments.values()) {
      segment.sync();
    }
  }

  private void store(String unsyncedBoot, Collection<Long> starts) throws IOException {
    manifest = manifest.with(unsyncedBoot, starts);
    manifest.store(disk);
  }

  private Segment last() {
    return requireNonNull(segments.lastEntry()).getValue();
  }

  private Halt damaged(Segment segment, long address) {
    return lost("the log in %s is damaged, in %s at byte %s"
        .formatted(
            disk,
            Segment.name(segment.start()),
            FileFormat.HEADER_BYTES + address - segment.start()));
  }

  private static Halt unreadable(Disk disk, String name, MalformedException cause) {
    return lost("the log in " + disk + " cannot be read, in " + name + ": " + cause.getMessage());
  }
}
