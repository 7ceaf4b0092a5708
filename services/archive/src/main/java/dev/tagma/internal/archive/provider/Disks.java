package dev.tagma.internal.archive.provider;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Stripe;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.Sizes;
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

/** One owner's objects, each coded across all the provider's disks. Thread-safe. */
final class Disks {
  static final String DRAFT = ".draft";

  /** What a file counts for beyond its bytes, which bounds the number of small ones. */
  private static final int FILE_OVERHEAD_BYTES = 4096;

  private final List<Path> disks;
  private final long quota;
  private final Warnings warnings;
  private final AtomicLong used = new AtomicLong();
  private final List<Object> locks = Stream.generate(Object::new).limit(256).toList();

  /** Work on one object, during which nothing else touches it. */
  interface Work<T> {
    T on(Copy copy) throws IOException;
  }

  /** Takes the owner's folder on each disk, and counts what is there. */
  Disks(List<Path> disks, long quota, Warnings warnings) throws IOException {
    this.disks = disks;
    this.quota = quota;
    this.warnings = warnings;
    forEachObject(copy -> used.addAndGet(copy.cost()));
  }

  Offer offer() {
    return new Offer(disks.size(), quota, Math.max(0, used.get()));
  }

  <T> T with(Name name, Work<T> work) throws IOException {
    synchronized (locks.get(Math.floorMod(name.hash().hashCode(), locks.size()))) {
      return work.on(new Copy(name));
    }
  }

  List<Digest> snapshots() {
    return List.copyOf(hashesIn(Name.Kind.SNAPSHOT.folder()));
  }

  /** Deletes what has expired. A file whose expiry cannot be read stays. */
  void collect(long now) throws IOException {
    long before = used.get();
    AtomicLong counted = new AtomicLong();
    forEachObject(copy -> counted.addAndGet(copy.deleteIfExpired(now) ? 0 : copy.cost()));
    // Thus lost files cease to count. What was written meanwhile may count twice, until the next
    // time.
    used.addAndGet(counted.get() - before);
  }

  private void forEachObject(Work<?> work) throws IOException {
    for (Digest hash : hashesIn(Name.Kind.SNAPSHOT.folder())) {
      with(new Name(Name.Kind.SNAPSHOT, hash), work);
    }
    for (int first = 0; first < 256; first++) {
      for (Digest hash :
          hashesIn(Name.Kind.SHARD.folder() + "/" + HexFormat.of().toHexDigits((byte) first))) {
        with(new Name(Name.Kind.SHARD, hash), work);
      }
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
            .forEach(file -> Name.parseHash(String.valueOf(file.getFileName()).replace(DRAFT, ""))
                .ifPresent(hashes::add));
      } catch (IOException | UncheckedIOException e) {
        warnings.warn("cannot list " + path + ": " + Text.reason(e));
      }
    }
    return hashes;
  }

  private long cost(Stripe stripe) {
    return disks.size() * (FILE_OVERHEAD_BYTES + (long) stripe.partBytes());
  }

  /** An object, as the headers on the disks show it. */
  final class Copy {
    private final Name name;
    private final List<Path> files;

    /** By disk. */
    private final Map<Integer, Part> parts = new TreeMap<>();

    private Copy(Name name) throws IOException {
      this.name = name;
      String hash = name.hash().toString();
      String path = name.kind() == Name.Kind.SHARD
          ? name.kind().folder() + "/" + hash.substring(0, 2) + "/" + hash
          : name.toString();
      files = disks.stream().map(disk -> disk.resolve(path)).toList();
      for (int disk = 0; disk < files.size(); disk++) {
        int at = disk;
        Part.read(files.get(disk)).ifPresent(part -> parts.put(at, part));
      }
    }

    /** Returns 0 if too few disks have it. */
    long expiry() {
      return stripe().filter(stripe -> parts.size() >= stripe.m()).isPresent() ? promised() : 0;
    }

    /** Goes by the parts' checksums alone, since the owner checks the hash. */
    Optional<byte[]> read() {
      return assemble(soundParts(stripe().map(Stripe::m).orElse(0)));
    }

    /** Reads it from every disk, and writes again what any has lost. */
    Optional<byte[]> scrub() {
      Map<Integer, byte[]> sound = soundParts(files.size());
      Optional<byte[]> bytes = assemble(sound).filter(name::names);
      if (bytes.isPresent() && sound.size() < files.size()) {
        warnings.warn(name + " was sound on only " + sound.size() + " disks, and is written again");
        spread(stripe().orElseThrow(), bytes.get(), promised());
      }
      return bytes;
    }

    /** An object that is there keeps its code, so that nobody can lower its redundancy. */
    void write(byte[] bytes, int disksNeeded, long expiry) throws IOException {
      if (scrub().isEmpty()) {
        Stripe stripe = new Stripe(stripe().map(Stripe::m).orElse(disksNeeded), bytes.length);
        long added = parts.isEmpty() ? Disks.this.cost(stripe) : 0;
        if (used.addAndGet(added) > quota && added > 0) {
          used.addAndGet(-added);
          throw new Provider.Refusal("the owner's quota of " + Sizes.format(quota) + " is used up");
        }
        if (spread(stripe, bytes, Math.max(expiry, promised())) < stripe.m()) {
          used.addAndGet(parts.isEmpty() ? -added : 0);
          throw new Provider.Refusal("too few of its disks can be written");
        }
      }
      extend(expiry);
    }

    /** The latest expiry on any disk holds for all. */
    void extend(long expiry) throws IOException {
      for (int disk : List.copyOf(parts.keySet())) {
        Part part = requireNonNull(parts.get(disk));
        try {
          if (part.expiry() < expiry) {
            part.extend(files.get(disk), expiry);
            parts.put(disk, new Part(part.stripe(), part.index(), expiry, part.dataChecksum()));
          }
        } catch (IOException e) {
          cannotWrite(disk, e);
        }
      }
    }

    /** Throws if a file may be there and cannot be read just now, which is no loss to sign. */
    void checkReadable() throws IOException {
      for (Path file : files) {
        try (InputStream in = Files.newInputStream(file)) {
          in.transferTo(OutputStream.nullOutputStream());
        } catch (NoSuchFileException lost) {
          // That is certain.
        }
      }
    }

    private long cost() {
      return stripe().map(Disks.this::cost).orElse(0L);
    }

    private boolean deleteIfExpired(long now) {
      boolean isOver = !parts.isEmpty() && promised() < now;
      for (int disk = 0; disk < files.size(); disk++) {
        try {
          Files.deleteIfExists(files.get(disk).resolveSibling(name.hash() + DRAFT));
          if (isOver) {
            Files.deleteIfExists(files.get(disk));
          }
        } catch (IOException e) {
          cannotWrite(disk, e);
        }
      }
      return isOver;
    }

    private long promised() {
      return parts.values().stream().mapToLong(Part::expiry).max().orElse(0);
    }

    private Optional<Stripe> stripe() {
      return parts.values().stream().map(Part::stripe).findFirst();
    }

    /** Returns up to so many parts, by their indices. */
    private Map<Integer, byte[]> soundParts(int count) {
      Map<Integer, byte[]> sound = new TreeMap<>();
      parts.forEach((disk, part) -> {
        if (sound.size() < count && stripe().equals(Optional.of(part.stripe()))) {
          part.data(files.get(disk)).ifPresent(data -> sound.put(part.index(), data));
        }
      });
      return sound;
    }

    private Optional<byte[]> assemble(Map<Integer, byte[]> sound) {
      return stripe()
          .filter(stripe -> sound.size() >= stripe.m())
          .map(stripe -> stripe.join(sound.entrySet().stream()
              .limit(stripe.m())
              .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue))));
    }

    /** Returns how many disks took their parts. */
    private int spread(Stripe stripe, byte[] bytes, long expiry) {
      List<byte[]> cut = stripe.cut(bytes, files.size());
      int written = 0;
      for (int disk = 0; disk < files.size(); disk++) {
        Part part = Part.of(stripe, disk, expiry, cut.get(disk));
        try {
          part.write(files.get(disk), cut.get(disk));
          parts.put(disk, part);
          written++;
        } catch (IOException e) {
          cannotWrite(disk, e);
        }
      }
      return written;
    }

    private void cannotWrite(int disk, IOException cause) {
      warnings.warn("cannot write to " + disks.get(disk) + ": " + Text.reason(cause));
    }
  }
}
