package dev.tagma.internal.cli;

import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.Snapshots;
import dev.tagma.internal.yaml.ConfigException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The owner's folder, for the commands that speak to an archive's providers. */
final class OwnerOption {
  @Option(
      names = {"-c", "--owner"},
      paramLabel = "DIR/owner",
      description = "The owner's folder.")
  private @Nullable Path path;

  /** An archive, open for one command. */
  record Open(OwnerFolder folder, Panel panel, Snapshots snapshots) implements Closeable {
    Scratch newScratch() throws IOException {
      return new Scratch(folder.path());
    }

    @Override
    public void close() throws IOException {
      panel.close();
    }
  }

  boolean isGiven() {
    return path != null;
  }

  Open open() {
    if (path == null) {
      throw new ConfigException("name the owner's folder with -c DIR/owner");
    }
    OwnerFolder folder = OwnerFolder.read(path);
    Panel panel = Panel.open(folder, Main::warn);
    return new Open(folder, panel, new Snapshots(panel, path));
  }
}
