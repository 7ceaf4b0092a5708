package dev.tagma.internal.cli.backup;

import dev.tagma.internal.backup.AgeIdentities;
import dev.tagma.internal.backup.BackupFile;
import dev.tagma.internal.backup.BackupSource;
import dev.tagma.internal.backup.TrustedCluster;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options with which {@code backup --verify} and {@code restore} read a backup file. */
final class BackupReadOptions {
  @Option(
      names = "--identity",
      paramLabel = "KEY_FILE",
      description = "Decrypts the backup with a secret key that 'age-keygen' wrote. Repeatable.")
  private List<Path> identities = new ArrayList<>();

  @Option(
      names = "--cluster",
      paramLabel = "CLUSTER_YAML",
      description =
          "Refuses a backup that this cluster has not certified. Give its cluster.yaml of the backup's epoch or an earlier one, or a member's folder.")
  private @Nullable Path cluster;

  boolean isAnyGiven() {
    return cluster != null || !identities.isEmpty();
  }

  /** Returns the value of {@code --cluster}. */
  Optional<Path> cluster() {
    return Optional.ofNullable(cluster);
  }

  /** Reads the identity files. Call it only once, since they may be pipes. */
  BackupSource source(Path file) {
    return new BackupSource(file, AgeIdentities.read(identities));
  }

  /** Reads a backup's header, and with {@code --cluster} checks who has certified it. */
  BackupFile.Header header(BackupSource source) throws IOException {
    return cluster == null
        ? BackupFile.header(source)
        : TrustedCluster.read(cluster).certifiedHeader(source);
  }
}
