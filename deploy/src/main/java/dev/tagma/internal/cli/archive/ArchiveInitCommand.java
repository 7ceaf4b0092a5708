package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.owner.RetentionPolicy;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.folder.FolderTransaction;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma archive init} command, which makes the owner's folder of a new archive, and
 * optionally folders for local providers.
 */
@Command(
    name = "init",
    description =
        "Writes a new archive's key and settings, and providers on this machine to try it with.")
final class ArchiveInitCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The folder for the archive.")
  private Path folder = Path.of("");

  @Option(
      names = "--providers",
      paramLabel = "K",
      description = "How many providers to make (default: 3). With 0, list your own afterwards.")
  private int providers = 3;

  @Option(
      names = "--need",
      paramLabel = "L",
      description = "How many providers are needed to restore the data (default: all but one).")
  private @Nullable Integer need;

  @Option(
      names = "--base-port",
      paramLabel = "N",
      description = "Provider I listens on port N+I (default: ${DEFAULT-VALUE}).")
  private int basePort = 7700;

  @Option(
      names = "--keep-days",
      paramLabel = "N",
      description =
          "The longest that a snapshot is kept, during which nobody can delete it (default: ${DEFAULT-VALUE}). Ten years is 3653.")
  private int days = RetentionPolicy.DEFAULT_LONGEST_DAYS;

  @Mixin
  private ProviderOptions options = new ProviderOptions();

  @Override
  public Integer call() throws IOException {
    OptionValues.requireInRange("--providers", providers, 0, OwnerFolder.MAX_PROVIDERS);
    int needed = OptionValues.requireInRange(
        "--need",
        need == null ? Math.max(1, providers - 1) : need,
        1,
        providers == 0 ? OwnerFolder.MAX_PROVIDERS : providers);
    OptionValues.requireInRange("--base-port", basePort, 1, 65_536 - providers);
    OptionValues.requireInRange("--keep-days", days, 1, ArchiveTime.MAX_DAYS);
    FolderTransaction.refuseOccupied(folder, "owner|provider-[0-9]+", "an archive");
    Path owner = folder.resolve("owner");
    FolderTransaction.allOrNothing(folders -> {
      Digest key = OwnerFolder.createKey(folders.createMemberFolder(owner));
      List<String> entries = new ArrayList<>();
      for (int index = 0; index < providers; index++) {
        entries.add(options.create(
            folders.createMemberFolder(folder.resolve("provider-" + index)),
            new Address("127.0.0.1", basePort + index),
            key));
      }
      OwnerFolder.write(owner, key, needed, RetentionPolicy.upTo(days), entries);
      return key;
    });
    System.out.println(
        providers == 0
            ? "Wrote an archive's owner to " + owner + ". List its providers in " + OwnerFolder.FILE
                + " there."
            : "Wrote an archive to %s. Any %s of its %s providers restore it.%nStart them with: tagma archive up %s"
                .formatted(folder, needed, providers, folder));
    System.out.println("Snapshots are kept for up to " + Text.count(days, "day")
        + ", and then expire. To change that, edit keep-days in " + OwnerFolder.FILE + ".");
    System.out.println(
        "Keep a copy of " + owner + " somewhere safe: without its key nothing can be restored.");
    return 0;
  }
}
