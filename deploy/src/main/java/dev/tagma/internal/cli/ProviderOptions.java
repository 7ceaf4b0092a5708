package dev.tagma.internal.cli;

import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.provider.ProviderFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.codec.Digest;
import java.io.IOException;
import java.nio.file.Path;
import picocli.CommandLine.Option;

/** What a new provider is like. */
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

  /** Fills an empty folder, and returns the provider's entry for the owner's list. */
  String create(Path folder, Address address, Digest owner) throws IOException {
    ProviderFolder.Owner account =
        new ProviderFolder.Owner(owner, Main.parse("--quota", quota, ProviderFolder::parseQuota));
    return OwnerFolder.entry(
        address,
        ProviderFolder.create(
            folder, address, Main.inRange("--disks", disks, 1, Offer.MAX_DISKS), account));
  }
}
