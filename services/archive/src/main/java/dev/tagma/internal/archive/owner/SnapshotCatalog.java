package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ErasureCoding;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * The catalog of an archive's snapshots: those that any provider lists, and those whose records are
 * cached in the owner's folder. The cache saves fetching the records, and lets an audit notice a
 * snapshot that every provider has lost.
 */
public final class SnapshotCatalog {
  /**
   * The first byte of a record. The owner's key does not authenticate this byte, so a provider can
   * change it in a copy. To be told from such a copy, a record of a later format must be sealed in
   * the same way, and have content that does not decode as format 1.
   */
  private static final int FORMAT = 1;

  private static final int HEADER_BYTES = 1 + Pack.ID_BYTES;

  /**
   * How many hex digits of a record's hash form the snapshot's id. With 128 bits, nobody can forge
   * another record with the same id.
   */
  private static final int ID_DIGITS = 32;

  /**
   * How long one listing may spend on a provider's entries that turn out not to be snapshot
   * records. After that the rest of the provider's list is skipped, so that junk cannot stall a
   * command.
   */
  private static final long MAX_WASTED_MILLIS = 60_000;

  /**
   * A snapshot in the catalog.
   *
   * @param sortTimeMillis the time by which snapshots are sorted, which is when this one was
   *     finished. A renewed snapshot is sorted next to its original instead
   * @param recordPack the snapshot's record, described as a pack of which each provider holds a
   *     whole copy
   */
  public record Snapshot(SnapshotRecord record, long sortTimeMillis, Pack recordPack) {
    public String id() {
      return recordPack.shards().get(0).toString().substring(0, ID_DIGITS);
    }
  }

  /** The content of a record of format 1, before it is encrypted. */
  private record Content(long sortTimeMillis, SnapshotRecord record) implements Encodable {
    static Content read(Decoder in) {
      return new Content(in.fixed64(), SnapshotRecord.read(in));
    }

    static boolean isValid(byte[] plain) {
      try {
        Decoder.decode(plain, Content::read);
        return true;
      } catch (MalformedException e) {
        return false;
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.fixed64(sortTimeMillis).value(record);
    }
  }

  private final ProviderSet providers;
  private final Path folder;
  private volatile boolean listsComplete = true;
  /**
   * Whether a record of another format was seen that faulty providers cannot have made up. That is
   * so if the owner's folder has it, if more providers return it than may be faulty, or if the
   * owner's key authenticates its content and that content is not of format 1.
   */
  private volatile boolean hasLaterFormat;

  /**
   * Whether the last listing could not fetch a record that more providers list than may be faulty.
   * At least one correct provider lists such a record, so it cannot be dismissed as a faulty
   * provider's invention.
   */
  private volatile boolean lacksRecord;

  public SnapshotCatalog(ProviderSet providers, Path home) {
    this.providers = providers;
    folder = home.resolve("snapshots");
  }

  /** Returns the snapshots that have not expired, the oldest first. */
  public List<Snapshot> list() throws IOException {
    return list("");
  }

  /** Returns one source's snapshots that have not expired, the oldest first. */
  public List<Snapshot> listOfSource(String source) throws IOException {
    return list().stream()
        .filter(snapshot -> snapshot.record().source().equals(source))
        .toList();
  }

  /**
   * Returns whether every listing so far seemed complete: every provider answered with a list that
   * was not cut off, no list was given up for holding too many entries that are not snapshot
   * records, and no record was missing that more providers list than may be faulty.
   */
  public boolean wereListsComplete() {
    return listsComplete;
  }

  private List<Snapshot> list(String idPrefix) throws IOException {
    Map<Digest, Optional<Snapshot>> found = new HashMap<>();
    for (Path file : Files.isDirectory(folder) ? Folders.list(folder) : List.<Path>of()) {
      if (ObjectName.parseHash(String.valueOf(file.getFileName())).isPresent()) {
        byte[] bytes = Files.readAllBytes(file);
        Digest hash = Digest.of(bytes);
        found.put(hash, decodeRecord(bytes));
        if (hasOtherFormat(bytes) && file.endsWith(hash.toString())) {
          hasLaterFormat = true;
        }
      }
    }
    Map<Digest, Integer> failedFetches = new HashMap<>();
    Map<Digest, Integer> otherFormats = new HashMap<>();
    int answered = 0;
    for (int index = 0; index < providers.members().size(); index++) {
      Optional<Provider.Listing> listed = providers.tryCall(index, Provider::snapshots);
      answered += listed.isPresent() ? 1 : 0;
      listsComplete &= listed.filter(Provider.Listing::isComplete).isPresent();
      if (listed.isPresent() && !listed.get().isComplete()) {
        providers.warn(providers.members().get(index).label()
            + " has too many entries to list, so some of its snapshots may be left out");
      }
      fetchRecords(
          index,
          listed.map(Provider.Listing::hashes).orElse(List.of()).stream()
              .filter(hash -> hash.toString().startsWith(idPrefix))
              .toList(),
          found,
          failedFetches,
          otherFormats);
    }
    if (otherFormats.values().stream().anyMatch(copies -> copies > providers.maxFaulty())) {
      hasLaterFormat = true;
    }
    lacksRecord = failedFetches.entrySet().stream()
        .anyMatch(record ->
            record.getValue() > providers.maxFaulty() && !found.containsKey(record.getKey()));
    listsComplete &= !lacksRecord;
    if (answered == 0) {
      throw providers.tooFewProviders("no provider answers");
    }
    return found.values().stream()
        .flatMap(Optional::stream)
        .filter(snapshot -> snapshot.record().expiry() > providers.now()
            && snapshot.recordPack().shards().get(0).toString().startsWith(idPrefix))
        .sorted(Comparator.comparingLong(Snapshot::sortTimeMillis).thenComparing(Snapshot::id))
        .toList();
  }

  /**
   * Returns the snapshot that a user has named, by {@code latest} or by a prefix of its id.
   *
   * @throws ConfigException unless exactly one snapshot matches
   */
  public Snapshot find(String typed) throws IOException {
    String wanted = typed.strip().toLowerCase(Locale.ROOT);
    if (wanted.equals("latest")) {
      List<Snapshot> all = list();
      ConfigException.require(
          !hasLaterFormat,
          "a snapshot was taken by a later release, and may be the latest; use that release, or name an id");
      if (lacksRecord) {
        throw providers.tooFewProviders(
            "a snapshot's record cannot be fetched, and it may be the latest; try again, or name an id");
      }
      return all.stream()
          .reduce((older, newer) -> newer)
          .orElseThrow(() -> new ConfigException("the archive has no snapshot"));
    }
    // Only records that match the prefix are fetched, so junk under other names cannot use up
    // MAX_WASTED_MILLIS and hide a snapshot whose id is known.
    List<Snapshot> matches = wanted.isEmpty() ? List.of() : list(wanted);
    ConfigException.require(
        matches.size() == 1,
        (matches.isEmpty()
                ? "no snapshot's id begins with '"
                : "several snapshots' ids begin with '")
            + Text.printable(typed) + "'; see 'tagma archive list'");
    return matches.get(0);
  }

  /**
   * Stores a snapshot's record at the providers, which makes the snapshot exist. All of its packs
   * and its manifest must have been stored before.
   */
  public Snapshot add(SnapshotRecord record) throws IOException {
    return add(record, providers.clock.wallMillis());
  }

  /** Stores a snapshot's record at the providers, with the given time to sort it by. */
  Snapshot add(SnapshotRecord record, long sortTimeMillis) throws IOException {
    Bytes id = KeyFolder.random(Pack.ID_BYTES);
    byte[] plain = new Content(sortTimeMillis, record).encode();
    byte[] bytes = Arrays.copyOf(
        new Encoder().tag(FORMAT).raw(id).toArray(),
        HEADER_BYTES + plain.length + ArchiveKey.TAG_BYTES);
    providers.key.sealer(id).seal(plain, bytes, HEADER_BYTES);
    providers.store(id, ObjectName.Kind.SNAPSHOT, bytes, record.expiry());
    cacheRecord(bytes);
    return decodeRecord(bytes).orElseThrow();
  }

  /**
   * Fetches the records that one provider lists and that {@code found} lacks, and adds them to it.
   * Each record that the provider does not return is counted in {@code failedFetches}, and each
   * that it returns with another format in {@code otherFormats}.
   */
  private void fetchRecords(
      int index,
      List<Digest> listed,
      Map<Digest, Optional<Snapshot>> found,
      Map<Digest, Integer> failedFetches,
      Map<Digest, Integer> otherFormats) {
    long wasted = 0;
    for (Digest hash :
        listed.stream().filter(each -> !found.containsKey(each)).distinct().toList()) {
      if (wasted > MAX_WASTED_MILLIS) {
        listsComplete = false;
        providers.warn(providers.members().get(index).label()
            + " lists much that is no snapshot, and the rest of its list is left out");
        return;
      }
      long startMillis = providers.clock.elapsedMillis();
      Optional<byte[]> bytes =
          providers.read(index, new ObjectName(ObjectName.Kind.SNAPSHOT, hash));
      if (bytes.isEmpty()) {
        failedFetches.merge(hash, 1, Integer::sum);
      } else if (hasOtherFormat(bytes.get())) {
        otherFormats.merge(hash, 1, Integer::sum);
      }
      Optional<Snapshot> snapshot = bytes.flatMap(this::decodeRecord);
      if (snapshot.isPresent()) {
        found.put(hash, snapshot);
        cacheRecord(bytes.get());
      } else {
        wasted += providers.clock.elapsedMillis() - startMillis;
      }
    }
  }

  /**
   * Decrypts and decodes a snapshot record. Returns empty for any other object, instead of failing,
   * because anyone with the owner's key can store junk under a record's name.
   */
  private Optional<Snapshot> decodeRecord(byte[] bytes) {
    if (bytes.length < HEADER_BYTES) {
      return Optional.empty();
    }
    Bytes id = Bytes.of(bytes, 1, Pack.ID_BYTES);
    Optional<byte[]> plain = providers
        .key
        .sealer(id)
        .open(bytes, HEADER_BYTES, bytes.length - HEADER_BYTES, HEADER_BYTES);
    try {
      MalformedException.require(
          !hasOtherFormat(bytes),
          "it has format " + Byte.toUnsignedInt(bytes[0]) + ", and this release reads " + FORMAT);
      MalformedException.require(plain.isPresent(), "it was not made with this key");
      Content content = Decoder.decode(plain.orElseThrow(), Content::read);
      List<Digest> copies =
          Collections.nCopies(content.record().manifest().pack().shards().size(), Digest.of(bytes));
      return Optional.of(new Snapshot(
          content.record(),
          content.sortTimeMillis(),
          new Pack(id, ObjectName.Kind.SNAPSHOT, new ErasureCoding(1, bytes.length), copies)));
    } catch (MalformedException e) {
      if (hasOtherFormat(bytes) && plain.isPresent() && !Content.isValid(plain.get())) {
        hasLaterFormat = true;
      }
      providers.warn("the record " + Digest.of(bytes) + " is left out: " + e.getMessage());
      return Optional.empty();
    }
  }

  private static boolean hasOtherFormat(byte[] record) {
    return record.length >= HEADER_BYTES && record[0] != FORMAT;
  }

  private void cacheRecord(byte[] bytes) {
    try {
      Folders.replace(Files.createDirectories(folder).resolve(Digest.of(bytes).toString()), bytes);
    } catch (IOException e) {
      // The cache is optional, so that an owner's folder also works from a read-only disc.
    }
  }
}
