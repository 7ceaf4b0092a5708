package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotCatalog;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.error.ConfigException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/**
 * The {@code --owner} option, which names the owner's folder for the commands that connect to an
 * archive's providers.
 */
final class OwnerFolderOption {
  @Option(
      names = {"-c", "--owner"},
      paramLabel = "DIR/owner",
      description = "The owner's folder.")
  private @Nullable Path path;

  /**
   * An archive that is open for the duration of one command: the owner's folder, the connections to
   * its providers, and its snapshots.
   */
  record OpenArchive(OwnerFolder folder, ProviderSet providers, SnapshotCatalog snapshots)
      implements Closeable {
    ScratchSpace newScratch() throws IOException {
      return new ScratchSpace(folder.path());
    }

    @Override
    public void close() throws IOException {
      providers.close();
    }
  }

  boolean isGiven() {
    return path != null;
  }

  OpenArchive open() {
    if (path == null) {
      throw new ConfigException("name the owner's folder with -c DIR/owner");
    }
    OwnerFolder folder = OwnerFolder.read(path);
    ProviderSet providers = ProviderSet.open(folder, Warning::print);
    return new OpenArchive(folder, providers, new SnapshotCatalog(providers, path));
  }
}
