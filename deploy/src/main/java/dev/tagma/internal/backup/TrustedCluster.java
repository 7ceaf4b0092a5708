package dev.tagma.internal.backup;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;

/**
 * A cluster as the user knows it, from a {@code cluster.yaml} that did not come with the backup. It
 * checks that this cluster has certified a backup file. A key from the file counts only if epoch
 * certificates lead to it from the user's configuration.
 */
public final class TrustedCluster {
  private final Path path;
  /** The user's epochs, extended by the epoch certificates that have been verified since. */
  private EpochChain epochs;

  private TrustedCluster(Path path, EpochChain epochs) {
    this.path = path;
    this.epochs = epochs;
  }

  /**
   * Reads a {@code cluster.yaml} of any name, which gives one epoch, or a folder with that file,
   * which also gives the epochs in its {@code epochs/}.
   */
  public static TrustedCluster read(Path path) {
    return new TrustedCluster(
        path,
        Files.isDirectory(path)
            ? EpochFolder.read(path)
            : EpochChain.of(ClusterFile.readFile(path)));
  }

  /** Returns a cluster's id as {@code cluster.yaml} shows it. */
  public static String idOf(ClusterConfig cluster) {
    return HexFormat.of().formatHex(cluster.id().toByteArray());
  }

  /**
   * Returns a backup's header, once it is proved that f+1 replicas of this cluster have signed its
   * checkpoint. The entries are checked against that checkpoint only when they are loaded.
   *
   * <p>The result has this cluster's own copy of the configuration, because no signature covers the
   * addresses in the file's copy.
   *
   * @throws FatalException if the backup is not proved to be this cluster's
   */
  public BackupFile.Header certifiedHeader(BackupSource source) throws IOException {
    Path file = source.file();
    BackupFile.Header claimed = BackupFile.header(source, (header, certificate) -> {
      requireSameId(file, header.cluster());
      follow(file, certificate);
    });
    requireSameId(file, claimed.cluster());
    if (claimed.certificate().isEmpty()) {
      throw new FatalException(file + " is an offline backup, which no replica has signed, so"
          + " nothing proves whose it is; compare its state root with the one that was printed when"
          + " it was made");
    }
    BackupFile.Header header = new BackupFile.Header(
        configAt(file, claimed.cluster().epoch()), claimed.checkpoint(), claimed.certificate());
    if (!header.cluster().digest().equals(claimed.cluster().digest())
        || !header.hasValidCertificate()) {
      throw new FatalException(
          "%s is forged: its configuration is not that of epoch %s of the cluster in %s"
              .formatted(file, header.cluster().epoch(), path));
    }
    return header;
  }

  private void requireSameId(Path file, ClusterConfig claimed) {
    if (!claimed.id().equals(epochs.current().id())) {
      throw new FatalException(
          "%s is not a backup of the cluster in %s, %s; it names the cluster %s"
              .formatted(file, path, idOf(epochs.current()), idOf(claimed)));
    }
  }

  /** Verifies and appends an epoch certificate, if it begins the first epoch that is not known. */
  private void follow(Path file, EpochCertificate certificate) {
    if (certificate.closing().change().epoch() == epochs.number() + 1) {
      try {
        epochs = epochs.append(certificate, Ed25519Signatures.fastest());
      } catch (MalformedException | ConfigException e) {
        throw new FatalException(
            "%s is forged: its epochs do not follow from those of %s: %s"
                .formatted(file, path, e.getMessage()),
            e);
      }
    }
  }

  private ClusterConfig configAt(Path file, long epoch) {
    if (epoch < epochs.first().epoch()) {
      throw new FatalException(
          "%s claims epoch %s, and %s has no keys from before epoch %s. Give --cluster an earlier %s, or a replica's folder, which has every epoch"
              .formatted(file, epoch, path, epochs.first().epoch(), ClusterFile.NAME));
    }
    if (epoch > epochs.number()) {
      throw new FatalException(
          "%s claims epoch %s, and lacks the epoch certificates that lead there from epoch %s of %s. Give --cluster the %s of that epoch, or a replica's folder"
              .formatted(file, epoch, epochs.number(), path, ClusterFile.NAME));
    }
    return epochs.configAt(epoch);
  }
}
