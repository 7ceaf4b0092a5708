package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.SoftReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.LongStream;

/**
 * The public files of a folder: {@code cluster.yaml}, and once the cluster has changed,
 * {@code epochs/}. There the file 0 holds the first configuration, and each other the handover to
 * its epoch. Those never change, and {@code cluster.yaml} may lag behind them, so processes that
 * share a folder need no lock.
 *
 * <p>A handover's signatures are verified before {@code cluster.yaml} reaches its epoch. From then
 * on it is trusted as that file is, and only its checksum is checked.
 */
public final class EpochFolder {
  public static final String NAME = "epochs";

  private static final int FORMAT = 1;

  /** What this process has read of each folder, so that a change costs only its own handover. */
  private static final Map<Path, SoftReference<Epochs>> KNOWN = new ConcurrentHashMap<>();

  private EpochFolder() {}

  /** Reads them. If {@code epochs/} does not lead up to {@code cluster.yaml}, that is the first. */
  public static Epochs read(Path folder) {
    Cluster local = ClusterFile.read(folder);
    Optional<Epochs> recorded = upTo(folder, local);
    if (recorded.isEmpty()) {
      return Epochs.of(local);
    }
    Cluster proven = recorded.get().current();
    ConfigException.require(
        local.digest().equals(proven.digest()) && local.origin().equals(proven.origin()),
        "%s is not epoch %s of %s. Only hosts, ports and usig-millis may change; put the rest back"
            .formatted(folder.resolve(ClusterFile.NAME), local.epoch(), folder.resolve(NAME)));
    Epochs epochs = recorded.get().seenAs(local);
    while (Files.exists(file(folder, epochs.number() + 1))) {
      epochs = verifyNext(folder, epochs);
    }
    return epochs;
  }

  /** Reads them, and insists on every epoch, as a replica must have for the clients that lag. */
  public static Epochs readAll(Path folder) {
    Epochs epochs = read(folder);
    ConfigException.require(
        epochs.first().epoch() == 0,
        "%s lacks some of the %s epochs before that of %s; copy it from a replica's folder"
            .formatted(folder.resolve(NAME), epochs.number(), ClusterFile.NAME));
    return epochs;
  }

  /** Writes them into a new folder, so that they survive a power cut. */
  public static void write(Path folder, Epochs epochs) throws IOException {
    writeSince(0, folder, epochs);
  }

  /** Adds later epochs to a folder, whose own addresses stay. Returns what it then holds. */
  public static Epochs extend(Path folder, Epochs later) throws IOException {
    Epochs own = read(folder);
    long known = own.number();
    for (Handover handover : later.since(known)) {
      own = own.then(handover, Ed25519Signatures.fastest());
    }
    if (own.number() > known) {
      writeSince(known, folder, own);
    }
    return own;
  }

  /**
   * Brings only {@code cluster.yaml} up to epochs that this process has verified. That file is all
   * that a client needs.
   */
  public static void advance(Path folder, Epochs verified) throws IOException {
    Epochs own = read(folder);
    List<Handover> missing = verified.since(own.number());
    if (!missing.isEmpty()) {
      // The first shows that they lead on from this folder's.
      Epochs later = own.then(missing.get(0), Ed25519Signatures.fastest())
          .trusting(verified.number(), epoch -> missing.get((int) (epoch - own.number() - 1)));
      ClusterFile.write(folder, later.current());
    }
  }

  private static void writeSince(long epoch, Path folder, Epochs epochs) throws IOException {
    if (epochs.first().epoch() == 0 && epochs.number() > 0) {
      Bytes id = epochs.current().id();
      if (epoch == 0) {
        Files.createDirectories(folder.resolve(NAME));
        Folders.sync(folder);
        store(file(folder, 0), id, Epochs.whole(epochs.first()));
      }
      for (Handover handover : epochs.since(epoch)) {
        store(file(folder, handover.closing().change().epoch()), id, handover);
      }
    }
    ClusterFile.write(folder, epochs.current());
  }

  /** Returns what {@code epochs/} holds up to a configuration's epoch, unless it has a gap. */
  private static Optional<Epochs> upTo(Path folder, Cluster local) {
    if (!Files.exists(file(folder, 0)) || !Files.exists(file(folder, local.epoch()))) {
      return Optional.empty();
    }
    Epochs known = Optional.ofNullable(KNOWN.get(key(folder)))
        .map(SoftReference::get)
        .filter(kept -> isStillIn(folder, local, kept))
        .orElseGet(() -> Epochs.of(load(file(folder, 0), local.id(), Epochs::readWhole)));
    if (!LongStream.range(known.number() + 1, local.epoch())
        .allMatch(epoch -> Files.exists(file(folder, epoch)))) {
      return Optional.empty();
    }
    Epochs epochs = known.trusting(local.epoch(), epoch -> handover(folder, local.id(), epoch));
    KNOWN.put(key(folder), new SoftReference<>(epochs));
    return Optional.of(epochs);
  }

  private static boolean isStillIn(Path folder, Cluster local, Epochs kept) {
    long last = kept.number();
    return 0 < last
        && last <= local.epoch()
        && Files.exists(file(folder, last))
        && handover(folder, local.id(), last).equals(kept.since(last - 1).get(0));
  }

  private static Handover handover(Path folder, Bytes cluster, long epoch) {
    return load(file(folder, epoch), cluster, in -> {
      Handover handover = Handover.read(in);
      MalformedException.require(
          handover.closing().change().epoch() == epoch, "it is another epoch's");
      return handover;
    });
  }

  private static Epochs verifyNext(Path folder, Epochs before) {
    return load(
        file(folder, before.number() + 1),
        before.current().id(),
        in -> before.then(Handover.read(in), Ed25519Signatures.fastest()));
  }

  private static void store(Path file, Bytes cluster, Encodable content) throws IOException {
    if (!Files.exists(file)) {
      byte[] body = new Encoder().raw(cluster).value(content).toArray();
      Folders.replace(
          file, new Encoder().tag(FORMAT).value(Digest.of(body)).raw(body).toArray());
    }
  }

  private static <T> T load(Path file, Bytes cluster, Function<Decoder, T> reader) {
    try (InputStream stream = Files.newInputStream(file)) {
      Decoder in = new Decoder(stream.readNBytes(Limits.FRAME_BYTES));
      MalformedException.require(in.tag() == FORMAT, "its format is not this release's");
      Digest checksum = Digest.read(in);
      byte[] body = in.rawArray(in.remaining());
      MalformedException.require(Digest.of(body).equals(checksum), "it is damaged");
      return Decoder.decode(body, content -> {
        MalformedException.require(
            content.raw(Cluster.ID_BYTES).equals(cluster),
            "it is of another cluster than " + ClusterFile.NAME + " (after a restore, delete "
                + file.getParent() + ")");
        return reader.apply(content);
      });
    } catch (IOException e) {
      throw ConfigException.unreadable(file, e);
    } catch (MalformedException | ConfigException e) {
      throw new ConfigException(
          file + " cannot be used: " + e.getMessage() + ". Copy it from a replica's folder", e);
    }
  }

  private static Path key(Path folder) {
    return folder.toAbsolutePath().normalize();
  }

  private static Path file(Path folder, long epoch) {
    return folder.resolve(NAME).resolve(Long.toString(epoch));
  }
}
