package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.FolderTransaction;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma archive keygen} command, which makes the folder and keys of one new provider.
 */
@Command(
    name = "keygen",
    description =
        "Makes a new provider's folder and keys, and prints its entry for the owner's archive.yaml.")
final class ArchiveKeygenCommand implements Callable<Integer> {
  @Parameters(paramLabel = "FOLDER", description = "The folder to make.")
  private Path folder = Path.of("");

  @Option(
      names = "--owner-key",
      paramLabel = "HEX",
      required = true,
      description = "The owner-key in the owner's archive.yaml.")
  private String ownerKey = "";

  @Option(
      names = "--host",
      paramLabel = "HOST",
      required = true,
      description = "The provider's host.")
  private String host = "";

  @Option(names = "--port", paramLabel = "N", required = true, description = "The provider's port.")
  private int port;

  @Mixin
  private ProviderOptions options = new ProviderOptions();

  @Override
  public Integer call() throws IOException {
    Digest owner = ObjectName.parseHash(ownerKey.strip().toLowerCase(Locale.ROOT))
        .orElseThrow(() -> new ConfigException("--owner-key must be 64 hexadecimal digits"));
    Address address = new Address(
        Address.parseHost(host), OptionValues.requireInRange("--port", port, 1, 65_535));
    String entry = FolderTransaction.allOrNothing(
        folders -> options.create(folders.createMemberFolder(folder), address, owner));
    System.out.print(entry);
    return 0;
  }
}
