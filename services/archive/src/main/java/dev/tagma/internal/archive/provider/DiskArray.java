package dev.tagma.internal.archive.provider;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.archive.ErasureCoding;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.ByteSizes;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One owner's objects at a provider, each erasure-coded into one part for each of the provider's
 * disks. This is the coding within a provider of SafeStore (Kotla, 2008), section 5.3. It also
 * enforces the owner's quota. Thread-safe.
 */
final class DiskArray {
  /** The suffix of a part's file while it is being written. */
  static final String TEMP_SUFFIX = ".draft";

  /**
   * What each file counts against the quota in addition to its data. It bounds the number of small
   * files.
   */
  private static final int FILE_OVERHEAD_BYTES = 4096;

  private final List<Path> disks;
  private final long quota;
  private final RateLimitedLogger warnings;
  private final AtomicLong used = new AtomicLong();
  private final List<Object> locks = Stream.generate(Object::new).limit(256).toList();

  /** An action on one object, which runs under that object's lock. */
  interface ObjectAction<T> {
    T on(StoredObject object) throws IOException;
  }

  /**
   * Opens the objects, and counts those that exist against the quota.
   *
   * @param disks the owner's folder on each disk
   */
  DiskArray(List<Path> disks, long quota, RateLimitedLogger warnings) {
    this.disks = disks;
    this.quota = quota;
    this.warnings = warnings;
    forEachObject(object -> used.addAndGet(object.quotaBytes()));
  }

  ProviderCapacity capacity() {
    return new ProviderCapacity(disks.size(), quota, Math.max(0, used.get()));
  }

  <T> T withObject(ObjectName name, ObjectAction<T> action) throws IOException {
    synchronized (locks.get(Math.floorMod(name.hash().hashCode(), locks.size()))) {
      return action.on(new StoredObject(name));
    }
  }

  List<Digest> snapshots() {
    return List.copyOf(hashesIn(ObjectName.Kind.SNAPSHOT.folder()));
  }

  /**
   * Deletes the objects that expired before {@code now}, and recounts the quota that is used. An
   * object whose expiry cannot be read from any disk is kept.
   */
  void deleteExpired(long now) {
    long before = used.get();
    AtomicLong counted = new AtomicLong();
    forEachObject(
        object -> counted.addAndGet(object.deleteIfExpired(now) ? 0 : object.quotaBytes()));
    // The recount makes lost files stop counting against the quota. An object that was written
    // during the scan may count twice, until the next scan.
    used.addAndGet(counted.get() - before);
  }

  private void forEachObject(ObjectAction<?> action) {
    for (Digest hash : hashesIn(ObjectName.Kind.SNAPSHOT.folder())) {
      withObjectOrSkip(new ObjectName(ObjectName.Kind.SNAPSHOT, hash), action);
    }
    for (int first = 0; first < 256; first++) {
      for (Digest hash : hashesIn(
          ObjectName.Kind.SHARD.folder() + "/" + HexFormat.of().toHexDigits((byte) first))) {
        withObjectOrSkip(new ObjectName(ObjectName.Kind.SHARD, hash), action);
      }
    }
  }

  /**
   * Runs one step of a scan. An object that has a file of another format is skipped with a warning,
   * so it is never deleted, does not count against the quota, and does not stop the scan.
   */
  private void withObjectOrSkip(ObjectName name, ObjectAction<?> action) {
    try {
      withObject(name, action);
    } catch (IOException e) {
      warnings.warn(name + " is skipped: " + Text.reason(e));
    }
  }

  private Set<Digest> hashesIn(String folder) {
    Set<Digest> hashes = new LinkedHashSet<>();
    for (Path path : disks.stream()
        .map(disk -> disk.resolve(folder))
        .filter(Files::isDirectory)
        .toList()) {
      try {
        Folders.list(path)
            .forEach(file -> ObjectName.parseHash(
                    String.valueOf(file.getFileName()).replace(TEMP_SUFFIX, ""))
                .ifPresent(hashes::add));
      } catch (IOException | UncheckedIOException e) {
        warnings.warn("cannot list " + path + ": " + Text.reason(e));
      }
    }
    return hashes;
  }

  /** Returns what an object with this coding counts against the quota, on all disks together. */
  private long quotaBytes(ErasureCoding coding) {
    return disks.size() * (FILE_OVERHEAD_BYTES + (long) coding.partBytes());
  }

  /**
   * One object, as the headers of its files on the disks describe it. It is valid only while the
   * object's lock is held.
   */
  final class StoredObject {
    private final ObjectName name;
    private final List<Path> files;

    /**
     * The valid headers, by disk index. A disk whose file is missing or has a damaged header has no
     * entry.
     */
    private final Map<Integer, PartHeader> headers = new TreeMap<>();

    private StoredObject(ObjectName name) throws IOException {
      this.name = name;
      String hash = name.hash().toString();
      String path = name.kind() == ObjectName.Kind.SHARD
          ? name.kind().folder() + "/" + hash.substring(0, 2) + "/" + hash
          : name.toString();
      files = disks.stream().map(disk -> disk.resolve(path)).toList();
      for (int disk = 0; disk < files.size(); disk++) {
        int at = disk;
        PartHeader.read(files.get(disk)).ifPresent(header -> headers.put(at, header));
      }
    }

    /**
     * Returns the object's expiry, or 0 if too few disks have a valid header to restore the object.
     */
    long expiry() {
      return coding().filter(coding -> headers.size() >= coding.m()).isPresent()
          ? latestExpiry()
          : 0;
    }

    /**
     * Reads the object, or returns empty if too few parts are valid. It checks only the parts'
     * checksums, because the owner checks the object's hash.
     */
    Optional<byte[]> read() {
      return decode(readValidParts(coding().map(ErasureCoding::m).orElse(0)));
    }

    /**
     * Reads the object from every disk, checks its hash, and rewrites its parts if any is lost or
     * damaged. Returns empty if the object cannot be restored.
     */
    Optional<byte[]> scrub() {
      Map<Integer, byte[]> validParts = readValidParts(files.size());
      Optional<byte[]> bytes = decode(validParts).filter(name::matches);
      if (bytes.isPresent() && validParts.size() < files.size()) {
        warnings.warn(
            name + " was sound on only " + validParts.size() + " disks, and is written again");
        writeParts(coding().orElseThrow(), bytes.get(), latestExpiry());
      }
      return bytes;
    }

    /**
     * Stores the object unless it is already intact, and extends it to {@code expiry}. An existing
     * object keeps its coding, so that a second write cannot lower its redundancy.
     */
    void write(byte[] bytes, int disksNeeded, long expiry) throws IOException {
      if (scrub().isEmpty()) {
        ErasureCoding coding =
            new ErasureCoding(coding().map(ErasureCoding::m).orElse(disksNeeded), bytes.length);
        long added = headers.isEmpty() ? DiskArray.this.quotaBytes(coding) : 0;
        if (used.addAndGet(added) > quota && added > 0) {
          used.addAndGet(-added);
          throw new Provider.RefusedException(
              "the owner's quota of " + ByteSizes.format(quota) + " is used up");
        }
        if (writeParts(coding, bytes, Math.max(expiry, latestExpiry())) < coding.m()) {
          used.addAndGet(headers.isEmpty() ? -added : 0);
          throw new Provider.RefusedException("too few of its disks can be written");
        }
      }
      extend(expiry);
    }

    /**
     * Raises the expiry in each disk's header. A disk that cannot be written is skipped, because
     * the latest expiry on any disk holds for the whole object.
     */
    void extend(long expiry) throws IOException {
      for (int disk : List.copyOf(headers.keySet())) {
        PartHeader header = requireNonNull(headers.get(disk));
        try {
          if (header.expiry() < expiry) {
            header.extend(files.get(disk), expiry);
            headers.put(
                disk,
                new PartHeader(header.coding(), header.index(), expiry, header.dataChecksum()));
          }
        } catch (IOException e) {
          warnCannotWrite(disk, e);
        }
      }
    }

    /**
     * Throws if one of the object's files may exist but cannot be read just now. The provider must
     * not sign an admission of loss for what may be a passing error.
     */
    void checkReadable() throws IOException {
      for (Path file : files) {
        try (InputStream in = Files.newInputStream(file)) {
          in.transferTo(OutputStream.nullOutputStream());
        } catch (NoSuchFileException lost) {
          // A missing file is a certain loss, so the provider may admit it.
        }
      }
    }

    private long quotaBytes() {
      return coding().map(DiskArray.this::quotaBytes).orElse(0L);
    }

    /**
     * Deletes the object if it has expired, and returns whether it has. Temporary files that a
     * crash has left are deleted in any case.
     */
    private boolean deleteIfExpired(long now) {
      boolean isExpired = !headers.isEmpty() && latestExpiry() < now;
      for (int disk = 0; disk < files.size(); disk++) {
        try {
          Files.deleteIfExists(files.get(disk).resolveSibling(name.hash() + TEMP_SUFFIX));
          if (isExpired) {
            Files.deleteIfExists(files.get(disk));
          }
        } catch (IOException e) {
          warnCannotWrite(disk, e);
        }
      }
      return isExpired;
    }

    private long latestExpiry() {
      return headers.values().stream().mapToLong(PartHeader::expiry).max().orElse(0);
    }

    private Optional<ErasureCoding> coding() {
      return headers.values().stream().map(PartHeader::coding).findFirst();
    }

    /**
     * Reads up to {@code count} parts whose checksums are right, and returns them by part index.
     */
    private Map<Integer, byte[]> readValidParts(int count) {
      Map<Integer, byte[]> validParts = new TreeMap<>();
      headers.forEach((disk, header) -> {
        if (validParts.size() < count && coding().equals(Optional.of(header.coding()))) {
          header.readData(files.get(disk)).ifPresent(data -> validParts.put(header.index(), data));
        }
      });
      return validParts;
    }

    private Optional<byte[]> decode(Map<Integer, byte[]> validParts) {
      return coding()
          .filter(coding -> validParts.size() >= coding.m())
          .map(coding -> coding.decode(validParts.entrySet().stream()
              .limit(coding.m())
              .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue))));
    }

    /**
     * Codes the object, writes one part to each disk, and returns how many of the writes succeeded.
     */
    private int writeParts(ErasureCoding coding, byte[] bytes, long expiry) {
      List<byte[]> parts = coding.encode(bytes, files.size());
      int written = 0;
      for (int disk = 0; disk < files.size(); disk++) {
        PartHeader header = PartHeader.of(coding, disk, expiry, parts.get(disk));
        try {
          header.write(files.get(disk), parts.get(disk));
          headers.put(disk, header);
          written++;
        } catch (IOException e) {
          warnCannotWrite(disk, e);
        }
      }
      return written;
    }

    private void warnCannotWrite(int disk, IOException cause) {
      warnings.warn("cannot write to " + disks.get(disk) + ": " + Text.reason(cause));
    }
  }
}
