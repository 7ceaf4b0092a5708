package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Stripe;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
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
 * The snapshots that any provider lists, or that this folder remembers. The folder's copies spare
 * fetching them, and let an audit miss one that all providers have lost.
 */
public final class Snapshots {
  private static final int FORMAT = 1;
  private static final int HEADER_BYTES = 1 + Pack.ID_BYTES;

  /** Too many for anyone to forge a record that has the same. */
  private static final int ID_DIGITS = 32;

  /** So long may a provider take over what it lists and then proves to be no records. */
  private static final long MAX_WASTED_MILLIS = 60_000;

  /**
   * A snapshot.
   *
   * @param order the milliseconds at which it was finished
   * @param stored its record, as the providers hold it
   */
  public record Snapshot(SnapshotRecord record, long order, Pack stored) {
    public String id() {
      return stored.shards().get(0).toString().substring(0, ID_DIGITS);
    }
  }

  private final Panel panel;
  private final Path folder;
  private volatile boolean complete = true;
  private volatile boolean hasLaterFormat;

  /** Whether a record could not be fetched, though more providers list it than may lie. */
  private volatile boolean lacksRecord;

  public Snapshots(Panel panel, Path home) {
    this.panel = panel;
    folder = home.resolve("snapshots");
  }

  /** Returns those that have not expired, the oldest first. */
  public List<Snapshot> list() throws IOException {
    return list("");
  }

  /** Returns one source's, the oldest first. */
  public List<Snapshot> of(String source) throws IOException {
    return list().stream()
        .filter(snapshot -> snapshot.record().source().equals(source))
        .toList();
  }

  /** Returns whether every provider's list has been gone through to its end, each time. */
  public boolean wereListsComplete() {
    return complete;
  }

  private List<Snapshot> list(String idStart) throws IOException {
    Map<Digest, Optional<Snapshot>> found = new HashMap<>();
    for (Path file : Files.isDirectory(folder) ? Folders.list(folder) : List.<Path>of()) {
      if (Name.parseHash(String.valueOf(file.getFileName())).isPresent()) {
        byte[] bytes = Files.readAllBytes(file);
        found.put(Digest.of(bytes), open(bytes));
      }
    }
    Map<Digest, Integer> notGiven = new HashMap<>();
    int answered = 0;
    for (int index = 0; index < panel.members().size(); index++) {
      Optional<List<Digest>> listed = panel.ask(index, Provider::snapshots);
      answered += listed.isPresent() ? 1 : 0;
      complete &= listed.filter(all -> all.size() < Provider.MAX_SNAPSHOTS).isPresent();
      fetch(
          index,
          listed.orElse(List.of()).stream()
              .filter(hash -> hash.toString().startsWith(idStart))
              .toList(),
          found,
          notGiven);
    }
    lacksRecord = notGiven.entrySet().stream()
        .anyMatch(
            record -> record.getValue() > panel.spares() && !found.containsKey(record.getKey()));
    complete &= !lacksRecord;
    if (answered == 0) {
      throw panel.shortfall("no provider answers");
    }
    return found.values().stream()
        .flatMap(Optional::stream)
        .filter(snapshot -> snapshot.record().expiry() > panel.now()
            && snapshot.stored().shards().get(0).toString().startsWith(idStart))
        .sorted(Comparator.comparingLong(Snapshot::order).thenComparing(Snapshot::id))
        .toList();
  }

  /**
   * Returns the snapshot that a person means: {@code latest}, or the start of an id.
   *
   * @throws ConfigException if there is not just one
   */
  public Snapshot find(String typed) throws IOException {
    String wanted = typed.strip().toLowerCase(Locale.ROOT);
    if (wanted.equals("latest")) {
      List<Snapshot> all = list();
      ConfigException.require(
          !hasLaterFormat,
          "a snapshot was taken by a later release, and may be the latest; use that release, or name an id");
      if (lacksRecord) {
        throw panel.shortfall(
            "a snapshot's record cannot be fetched, and it may be the latest; try again, or name an id");
      }
      return all.stream()
          .reduce((older, newer) -> newer)
          .orElseThrow(() -> new ConfigException("the archive has no snapshot"));
    }
    // Only those are fetched, so no amount of junk keeps it from a snapshot whose id is known.
    List<Snapshot> matches = wanted.isEmpty() ? List.of() : list(wanted);
    ConfigException.require(
        matches.size() == 1,
        (matches.isEmpty()
                ? "no snapshot's id begins with '"
                : "several snapshots' ids begin with '")
            + Text.printable(typed) + "'; see 'tagma archive list'");
    return matches.get(0);
  }

  /** Makes a snapshot exist. All that it needs must have been stored. */
  public Snapshot add(SnapshotRecord record) throws IOException {
    return add(record, panel.clock.wallMillis());
  }

  /** Makes one exist that has this {@link Snapshot#order}. */
  Snapshot add(SnapshotRecord record, long order) throws IOException {
    Bytes id = KeyFolder.random(Pack.ID_BYTES);
    byte[] plain = new Encoder().fixed64(order).value(record).toArray();
    byte[] bytes = Arrays.copyOf(
        new Encoder().tag(FORMAT).raw(id).toArray(),
        HEADER_BYTES + plain.length + ArchiveKey.TAG_BYTES);
    panel.key.sealer(id).seal(plain, bytes, HEADER_BYTES);
    panel.store(id, Name.Kind.SNAPSHOT, bytes, record.expiry());
    remember(bytes);
    return open(bytes).orElseThrow();
  }

  /**
   * Adds the records that are new to {@code found}, and counts those that the provider does not
   * give.
   */
  private void fetch(
      int index,
      List<Digest> listed,
      Map<Digest, Optional<Snapshot>> found,
      Map<Digest, Integer> notGiven) {
    long wasted = 0;
    for (Digest hash :
        listed.stream().filter(each -> !found.containsKey(each)).distinct().toList()) {
      if (wasted > MAX_WASTED_MILLIS) {
        complete = false;
        panel.warn(panel.members().get(index).label()
            + " lists much that is no snapshot, and the rest of its list is left out");
        return;
      }
      long begun = panel.clock.elapsedMillis();
      Optional<byte[]> bytes = panel.read(index, new Name(Name.Kind.SNAPSHOT, hash));
      if (bytes.isEmpty()) {
        notGiven.merge(hash, 1, Integer::sum);
      }
      Optional<Snapshot> snapshot = bytes.flatMap(this::open);
      if (snapshot.isPresent()) {
        found.put(hash, snapshot);
        remember(bytes.get());
      } else {
        wasted += panel.clock.elapsedMillis() - begun;
      }
    }
  }

  /** Anyone with the key can add objects that are no records, so those are passed over. */
  private Optional<Snapshot> open(byte[] bytes) {
    if (bytes.length < HEADER_BYTES) {
      return Optional.empty();
    }
    Bytes id = Bytes.of(bytes, 1, Pack.ID_BYTES);
    Optional<byte[]> plain =
        panel.key.sealer(id).open(bytes, HEADER_BYTES, bytes.length - HEADER_BYTES, HEADER_BYTES);
    if (bytes[0] > FORMAT && plain.isPresent()) {
      hasLaterFormat = true;
    }
    try {
      MalformedException.require(
          bytes[0] == FORMAT, "it has format " + bytes[0] + ", and this release reads " + FORMAT);
      MalformedException.require(plain.isPresent(), "it was not made with this key");
      Decoder in = new Decoder(plain.orElseThrow());
      long order = in.fixed64();
      SnapshotRecord record = SnapshotRecord.read(in);
      in.end();
      List<Digest> copies =
          Collections.nCopies(record.manifest().pack().shards().size(), Digest.of(bytes));
      return Optional.of(new Snapshot(
          record, order, new Pack(id, Name.Kind.SNAPSHOT, new Stripe(1, bytes.length), copies)));
    } catch (MalformedException e) {
      panel.warn("the record " + Digest.of(bytes) + " is left out: " + e.getMessage());
      return Optional.empty();
    }
  }

  private void remember(byte[] bytes) {
    try {
      Folders.replace(Files.createDirectories(folder).resolve(Digest.of(bytes).toString()), bytes);
    } catch (IOException e) {
      // A folder that cannot be written, such as a copy on a disc, works without.
    }
  }
}
