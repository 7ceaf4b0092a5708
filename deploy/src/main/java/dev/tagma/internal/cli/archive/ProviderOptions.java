package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.provider.ProviderFolder;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.codec.Digest;
import java.io.IOException;
import java.nio.file.Path;
import picocli.CommandLine.Option;

/** The options that describe a new archive provider: its number of disks, and the owner's quota. */
final class ProviderOptions {
  @Option(
      names = "--disks",
      paramLabel = "N",
      description = "How many disks a provider codes each object across (default: 1).")
  private int disks = 1;

  @Option(
      names = "--quota",
      paramLabel = "SIZE",
      description =
          "How much of a provider's disks the owner may fill (default: ${DEFAULT-VALUE}).")
  private String quota = "1T";

  /**
   * Writes a provider's keys and settings into an empty folder, and returns its entry for the
   * owner's {@code archive.yaml}.
   */
  String create(Path folder, Address address, Digest owner) throws IOException {
    ProviderFolder.Owner account = new ProviderFolder.Owner(
        owner, OptionValues.parseOption("--quota", quota, ProviderFolder::parseQuota));
    return OwnerFolder.providerEntry(
        address,
        ProviderFolder.create(
            folder,
            address,
            OptionValues.requireInRange("--disks", disks, 1, ProviderCapacity.MAX_DISKS),
            account));
  }
}
