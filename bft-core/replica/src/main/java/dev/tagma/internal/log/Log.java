package dev.tagma.internal.log;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.error.FatalException;
import java.io.Closeable;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ConcurrentNavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * A replica's write-ahead log: an append-only sequence of records, stored in segment files. One
 * thread writes, and any thread may read.
 *
 * <p>A power cut may lose or garble any part of what was not synced. So a bad record can be a
 * harmless torn tail even if good records follow it. A bad record counts as damage if anything
 * proves that it had been synced: a later segment, a later record's header, or the file
 * {@code synced}.
 *
 * <p>The file {@code synced} is rewritten after each sync, so it also reveals a synced tail that
 * has vanished completely. The file is itself synced only at a start and at a clean stop. If it is
 * stale or torn, it proves less, but never reports damage falsely.
 */
public final class Log implements Closeable {
  public static final int SEGMENT_BYTES = 32 << 20;

  /**
   * How many of the newest segments keep their file open. Older segments are opened for each use,
   * since a lagging replica can have thousands and would run out of file descriptors.
   */
  public static final int OPEN_SEGMENTS = 16;

  /** How many times a segment is padded at most: one of 32 MiB gets 512 KiB at a time. */
  private static final int PADDINGS_PER_SEGMENT = 64;
  /** The least padding that is added at a time, unless the segment has less room. */
  private static final int MIN_PADDING_BYTES = 256;
  /**
   * The largest append that is followed by padding. Padding makes the disk write each byte twice,
   * which for larger appends costs more than their syncs save.
   */
  static final int MAX_PADDED_APPEND_BYTES = 32 << 10;
  /**
   * After a larger append, this many get no padding, since more large ones are likely to follow.
   */
  private static final int UNPADDED_APPENDS = 16;

  private static final String SYNCED = "synced";

  /**
   * The settings with which a log is opened.
   *
   * @param owner identifies the cluster and the replica, so that another replica's log is refused
   * @param boot an id that changes when the machine reboots
   * @param segmentBytes the size at which a segment is full, and the next append starts a new one
   */
  public record Settings(Digest owner, Durability durability, String boot, int segmentBytes) {}

  /** Receives each record of a log, in order, while the log is being opened. */
  public interface ReplayListener {
    void record(long address, byte[] record);
  }

  /**
   * Stops a replica whose log is missing or damaged. The replica may have forgotten its votes, and
   * could contradict them if it voted again.
   */
  public static final class LogLostException extends FatalException {
    private LogLostException(String message) {
      super(message);
    }
  }

  private final Disk disk;
  private final Settings settings;
  private final ConcurrentNavigableMap<Long, LogSegment> segments = new ConcurrentSkipListMap<>();
  private final Disk.Handle syncedFile;
  private LogManifest manifest;
  /** The address at which the next record will be written. */
  private long end;
  /** The address up to which the log is as durable as the settings ask. */
  private long synced;

  /** The address at which the last padding ends. There is none if that is not above the end. */
  private long paddedTo;
  /** How many more appends must be small before one is followed by padding. */
  private int unpaddedAppends;

  private Log(Disk disk, Settings settings, LogManifest manifest) throws IOException {
    this.disk = disk;
    this.settings = settings;
    this.manifest = manifest;
    syncedFile = disk.open(SYNCED);
  }

  /**
   * Creates an empty log. Only a replica with new keys may get one, since any other replica would
   * forget its votes.
   *
   * @param owner identifies the cluster and the replica
   * @param salt a random secret for the checksums of record headers, so that no client's payload
   *     can pose as a record
   */
  public static void create(Disk disk, Digest owner, long salt) throws IOException {
    LogSegment.create(disk, 0, salt).close();
    new LogManifest(owner, salt, "", List.of(0L)).store(disk);
  }

  /**
   * Opens a log, replays its records, and cuts off any torn tail. All replayed records are durable
   * once this returns.
   *
   * @throws FatalException if the log is missing, is damaged, or belongs to another replica
   */
  public static Log open(Disk disk, Settings settings, ReplayListener replay) throws IOException {
    Log log = new Log(disk, settings, loadManifest(disk, settings));
    try {
      log.replayRecords(replay);
      return log;
    } catch (IOException | RuntimeException e) {
      log.close();
      throw e;
    }
  }

  /**
   * Returns how many bytes a record takes in the log, including its header. The next record's
   * address is that much higher.
   */
  public static int storedSize(byte[] record) {
    return LogSegment.HEADER_BYTES + record.length;
  }

  /**
   * Returns the exception that stops a replica which may have forgotten its votes. Its message
   * gives the problem, and tells the operator what to do.
   */
  public static FatalException lost(String problem) {
    return new LogLostException(
        problem
            + ". This replica may have forgotten its votes, so it must not vote again, and counts"
            + " as one of the f faulty ones. Do not give it an empty or older log: use 'tagma admin recover', or 'tagma admin replace-replica'");
  }

  /** Returns the address of the next record. */
  public long end() {
    return end;
  }

  /** Writes records at the end of the log. They are durable only after {@link #sync}. */
  public void append(List<byte[]> records) throws IOException {
    if (end - lastSegment().start() >= settings.segmentBytes()) {
      sync();
      addSegment(LogSegment.create(disk, end, manifest.salt()));
      storeManifest(manifest.unsyncedBoot(), segments.keySet());
    }
    long start = end;
    end = lastSegment().write(end, synced, records);
    unpaddedAppends =
        end - start > MAX_PADDED_APPEND_BYTES ? UNPADDED_APPENDS : Math.max(0, unpaddedAppends - 1);
    if (end >= paddedTo && unpaddedAppends == 0 && settings.durability() == Durability.SYNC) {
      pad();
    }
  }

  /** Makes all appended records as durable as the settings ask. */
  public void sync() throws IOException {
    if (synced == end) {
      return;
    }
    if (settings.durability() == Durability.SYNC) {
      syncOrDiscard();
    }
    recordSynced();
  }

  /**
   * Returns whether the record at an address is still in the log, that is, its segment has not been
   * dropped.
   */
  public boolean holds(long address) {
    return segments.floorKey(address) != null;
  }

  public byte[] read(long address) throws IOException {
    LogSegment segment = requireNonNull(segments.floorEntry(address)).getValue();
    byte[] record = segment.read(address);
    if (record == null) {
      throw damaged(segment, address);
    }
    return record;
  }

  /**
   * Returns whether some segment lies wholly below an address, so that {@link #dropBefore} would
   * delete it.
   */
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
    storeManifest(manifest.unsyncedBoot(), segments.tailMap(keep).keySet());
    for (LogSegment segment : segments.headMap(keep).values()) {
      segments.remove(segment.start());
      segment.close();
      disk.delete(LogSegment.name(segment.start()));
    }
  }

  /**
   * Syncs everything and records a clean stop, so that the log stays valid across a reboot even
   * with {@link Durability#OS}.
   */
  public void markCleanStop() throws IOException {
    syncSegments();
    sync();
    syncedFile.sync();
    storeManifest("", segments.keySet());
  }

  @Override
  public void close() throws IOException {
    for (LogSegment segment : segments.values()) {
      segment.close();
    }
    syncedFile.close();
  }

  private static LogManifest loadManifest(Disk disk, Settings settings) throws IOException {
    if (!disk.list().contains(LogManifest.FILE)) {
      throw lost("the log in " + disk + " is missing");
    }
    LogManifest manifest;
    try {
      manifest = LogManifest.load(disk);
    } catch (MalformedException e) {
      throw unreadable(disk, LogManifest.FILE, e);
    }
    if (!manifest.owner().equals(settings.owner())) {
      throw new FatalException("the log in " + disk
          + " belongs to another replica or cluster; put this replica's own data folder back");
    }
    if (!manifest.unsyncedBoot().isEmpty() && !manifest.unsyncedBoot().equals(settings.boot())) {
      throw lost(
          "the machine restarted while the log in " + disk + " was open with 'durability: os'");
    }
    return manifest;
  }

  private void replayRecords(ReplayListener replay) throws IOException {
    openSegments();
    end = segments.firstKey();
    for (LogSegment segment : segments.values()) {
      if (segment.start() != end) {
        throw damaged(requireNonNull(segments.lowerEntry(segment.start())).getValue(), end);
      }
      for (byte[] record; (record = segment.read(end)) != null; end += storedSize(record)) {
        replay.record(end, record);
      }
    }
    if (end < readSyncedAddress() || lastSegment().laterHeaderProvesSynced(end)) {
      throw damaged(lastSegment(), end);
    }
    lastSegment().truncateAt(end);
    // If only the process crashed, the records just replayed may exist only in the page cache. Sync
    // them, since the replica is about to rely on them.
    syncSegments();
    recordSynced();
    syncedFile.sync();
    storeManifest(settings.durability() == Durability.OS ? settings.boot() : "", segments.keySet());
    deleteLeftovers();
  }

  private void openSegments() throws IOException {
    List<String> names = disk.list();
    for (long start : manifest.segments()) {
      if (!names.contains(LogSegment.name(start))) {
        throw lost("the log in " + disk + " is missing its file " + LogSegment.name(start));
      }
      LogSegment segment = LogSegment.open(disk, start, manifest.salt());
      addSegment(segment);
      try {
        segment.checkHeader();
      } catch (MalformedException e) {
        throw unreadable(disk, LogSegment.name(start), e);
      }
    }
    // A later segment that has records but is not listed means that an older manifest was put back.
    for (long start : unlistedSegments()) {
      try (LogSegment stray = LogSegment.open(disk, start, manifest.salt())) {
        if (start > segments.firstKey() && stray.limit() > start) {
          throw lost(
              "the manifest in " + disk + " is older than the file " + LogSegment.name(start));
        }
      }
    }
  }

  /**
   * Adds the newest segment, and closes the file of the segment that thereby falls outside the
   * newest {@link #OPEN_SEGMENTS}.
   */
  private void addSegment(LogSegment newest) throws IOException {
    segments.put(newest.start(), newest);
    Optional<LogSegment> old =
        segments.descendingMap().values().stream().skip(OPEN_SEGMENTS).findFirst();
    if (old.isPresent()) {
      old.get().release();
    }
  }

  /**
   * Deletes the segment files that the manifest does not list. A crash leaves such a file if it
   * interrupts the creation or the dropping of a segment.
   */
  private void deleteLeftovers() throws IOException {
    for (long start : unlistedSegments()) {
      disk.delete(LogSegment.name(start));
    }
  }

  /** Returns the start addresses of the segment files that exist but are not in the manifest. */
  private long[] unlistedSegments() throws IOException {
    return disk.list().stream()
        .flatMapToLong(name -> LogSegment.startOf(name).stream())
        .filter(start -> !segments.containsKey(start))
        .toArray();
  }

  /**
   * Pads the last segment, which makes the next syncs faster. The padding stops where the segment
   * is full, so records have overwritten all of it before the next segment begins.
   */
  private void pad() throws IOException {
    int bytes = Math.max(MIN_PADDING_BYTES, settings.segmentBytes() / PADDINGS_PER_SEGMENT);
    long to = Math.min(end + bytes, lastSegment().start() + settings.segmentBytes());
    if (to > end) {
      lastSegment().pad(end, to);
      paddedTo = to;
    }
  }

  /** Records that the log is synced up to its end, in memory and in the file {@code synced}. */
  private void recordSynced() throws IOException {
    synced = end;
    syncedFile.write(0, LogFileFormat.encodeWithChecksum(out -> out.fixed64(synced)));
  }

  /** Returns the address in the file {@code synced}, or 0 if that file is torn or empty. */
  private long readSyncedAddress() throws IOException {
    try {
      return LogFileFormat.readChecked(syncedFile, Decoder::fixed64);
    } catch (MalformedException torn) {
      return 0;
    }
  }

  /**
   * Syncs the last segment, and cuts off the unsynced records if the sync fails. Linux marks pages
   * as clean after a failed sync, so a restart would otherwise read those records from the page
   * cache and take them for durable.
   */
  private void syncOrDiscard() throws IOException {
    try {
      lastSegment().sync();
    } catch (IOException failed) {
      try {
        lastSegment().truncateAt(synced);
      } catch (IOException also) {
        failed.addSuppressed(also);
      }
      throw failed;
    }
  }

  private void syncSegments() throws IOException {
    for (LogSegment segment : segments.values()) {
      segment.sync();
    }
  }

  private void storeManifest(String unsyncedBoot, Collection<Long> starts) throws IOException {
    manifest = manifest.with(unsyncedBoot, starts);
    manifest.store(disk);
  }

  private LogSegment lastSegment() {
    return requireNonNull(segments.lastEntry()).getValue();
  }

  private FatalException damaged(LogSegment segment, long address) {
    return lost("the log in %s is damaged, in %s at byte %s"
        .formatted(
            disk,
            LogSegment.name(segment.start()),
            LogFileFormat.HEADER_BYTES + address - segment.start()));
  }

  private static FatalException unreadable(Disk disk, String name, MalformedException cause) {
    return lost("the log in " + disk + " cannot be read, in " + name + ": " + cause.getMessage());
  }
}
