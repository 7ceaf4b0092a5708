package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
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
 * The reader and writer of the public files that hold a folder's {@link EpochChain}:
 * {@code cluster.yaml} and, once the cluster has had a change, {@code epochs/}.
 *
 * <p>The file {@code epochs/0} holds the first configuration, and {@code epochs/N} holds the epoch
 * certificate that begins epoch N. These files never change, and {@code cluster.yaml} may lag
 * behind them, so processes that share a folder need no lock.
 *
 * <p>An epoch certificate's signatures are verified before {@code cluster.yaml} reaches its epoch.
 * From then on the certificate is trusted as much as {@code cluster.yaml} is, and only its checksum
 * is checked.
 */
public final class EpochFolder {
  public static final String NAME = "epochs";

  private static final int FORMAT = 1;

  /**
   * The chain that this process last read from each folder. With it, a new epoch costs reading one
   * more certificate, and not the whole chain again.
   */
  private static final Map<Path, SoftReference<EpochChain>> CACHE = new ConcurrentHashMap<>();

  private EpochFolder() {}

  /**
   * Reads a folder's chain of epochs. If {@code epochs/} is missing or has a gap before the epoch
   * of {@code cluster.yaml}, the chain consists of that epoch alone.
   */
  public static EpochChain read(Path folder) {
    ClusterConfig local = ClusterFile.read(folder);
    Optional<EpochChain> recorded = readUpTo(folder, local);
    if (recorded.isEmpty()) {
      return EpochChain.of(local);
    }
    ClusterConfig proven = recorded.get().current();
    ConfigException.require(
        local.digest().equals(proven.digest())
            && local.initialCheckpoint().equals(proven.initialCheckpoint()),
        "%s is not epoch %s of %s. Only hosts, ports and usig-millis may change; put the rest back"
            .formatted(folder.resolve(ClusterFile.NAME), local.epoch(), folder.resolve(NAME)));
    EpochChain epochs = recorded.get().withLocalAddresses(local);
    while (Files.exists(file(folder, epochs.number() + 1))) {
      epochs = verifyNext(folder, epochs);
    }
    return epochs;
  }

  /**
   * Reads a folder's chain, and throws {@link ConfigException} unless it starts at epoch 0. A
   * replica needs every epoch certificate, to bring lagging clients up to date.
   */
  public static EpochChain readAll(Path folder) {
    EpochChain epochs = read(folder);
    ConfigException.require(
        epochs.first().epoch() == 0,
        "%s lacks some of the %s epochs before that of %s; copy it from a replica's folder"
            .formatted(folder.resolve(NAME), epochs.number(), ClusterFile.NAME));
    return epochs;
  }

  /**
   * Writes a chain into a new folder, so that it survives a power cut. If the chain does not start
   * at epoch 0, only {@code cluster.yaml} is written.
   */
  public static void write(Path folder, EpochChain epochs) throws IOException {
    writeSince(0, folder, epochs);
  }

  /**
   * Verifies the epoch certificates of {@code later} that a folder lacks, advances the folder to
   * the last of them, and returns the folder's new chain. The certificates themselves are stored
   * only if the folder's chain starts at epoch 0. The folder keeps its own addresses for members
   * that have not moved.
   */
  public static EpochChain extend(Path folder, EpochChain later) throws IOException {
    EpochChain own = read(folder);
    long storedEpoch = own.number();
    for (EpochCertificate certificate : later.certificatesSince(storedEpoch)) {
      own = own.append(certificate, Ed25519Signatures.fastest());
    }
    if (own.number() > storedEpoch) {
      writeSince(storedEpoch, folder, own);
    }
    return own;
  }

  /**
   * Updates only {@code cluster.yaml}, to the last epoch of a chain that this process has already
   * verified. That is enough for a client that is not an admin, since it never passes epoch
   * certificates on.
   */
  public static void advanceClusterFile(Path folder, EpochChain verified) throws IOException {
    EpochChain own = read(folder);
    List<EpochCertificate> missing = verified.certificatesSince(own.number());
    if (!missing.isEmpty()) {
      // Verifying the first missing certificate shows that the chain continues this folder's. The
      // rest were verified before.
      EpochChain later = own.append(missing.get(0), Ed25519Signatures.fastest())
          .appendTrusted(verified.number(), epoch -> missing.get((int) (epoch - own.number() - 1)));
      ClusterFile.write(folder, later.current());
    }
  }

  private static void writeSince(long epoch, Path folder, EpochChain epochs) throws IOException {
    if (epochs.first().epoch() == 0 && epochs.number() > 0) {
      Bytes id = epochs.current().id();
      if (epoch == 0) {
        Files.createDirectories(folder.resolve(NAME));
        Folders.sync(folder);
        store(file(folder, 0), id, EpochChain.fullEncoding(epochs.first()));
      }
      for (EpochCertificate certificate : epochs.certificatesSince(epoch)) {
        store(file(folder, certificate.closing().change().epoch()), id, certificate);
      }
    }
    ClusterFile.write(folder, epochs.current());
  }

  /**
   * Returns the chain that {@code epochs/} holds up to the epoch of {@code local}, or empty if a
   * file is missing. It checks checksums, and not signatures.
   */
  private static Optional<EpochChain> readUpTo(Path folder, ClusterConfig local) {
    if (!Files.exists(file(folder, 0)) || !Files.exists(file(folder, local.epoch()))) {
      return Optional.empty();
    }
    EpochChain prefix = Optional.ofNullable(CACHE.get(cacheKey(folder)))
        .map(SoftReference::get)
        .filter(cached -> isCacheValid(folder, local, cached))
        .orElseGet(
            () -> EpochChain.of(load(file(folder, 0), local.id(), EpochChain::readFullEncoding)));
    if (!LongStream.range(prefix.number() + 1, local.epoch())
        .allMatch(epoch -> Files.exists(file(folder, epoch)))) {
      return Optional.empty();
    }
    EpochChain epochs =
        prefix.appendTrusted(local.epoch(), epoch -> readCertificate(folder, local.id(), epoch));
    CACHE.put(cacheKey(folder), new SoftReference<>(epochs));
    return Optional.of(epochs);
  }

  /**
   * Returns whether a cached chain can be reused: it does not go beyond {@code local}, and its last
   * certificate is still in the folder.
   */
  private static boolean isCacheValid(Path folder, ClusterConfig local, EpochChain cached) {
    long last = cached.number();
    return 0 < last
        && last <= local.epoch()
        && Files.exists(file(folder, last))
        && readCertificate(folder, local.id(), last)
            .equals(cached.certificatesSince(last - 1).get(0));
  }

  private static EpochCertificate readCertificate(Path folder, Bytes cluster, long epoch) {
    return load(file(folder, epoch), cluster, in -> {
      EpochCertificate certificate = EpochCertificate.read(in);
      MalformedException.require(
          certificate.closing().change().epoch() == epoch,
          "it holds the certificate of another epoch");
      return certificate;
    });
  }

  private static EpochChain verifyNext(Path folder, EpochChain before) {
    return load(
        file(folder, before.number() + 1),
        before.current().id(),
        in -> before.append(EpochCertificate.read(in), Ed25519Signatures.fastest()));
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
            content.raw(ClusterConfig.ID_BYTES).equals(cluster),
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

  private static Path cacheKey(Path folder) {
    return folder.toAbsolutePath().normalize();
  }

  private static Path file(Path folder, long epoch) {
    return folder.resolve(NAME).resolve(Long.toString(epoch));
  }
}
