package dev.tagma.internal.cli.blocks;

import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.blocks.host.BlockStoreCreator;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code tagma blocks init} command, which makes the folders of a new block store. */
@Command(
    name = "init",
    description = "Writes a new block store's configuration, keys and empty servers.")
final class BlocksInitCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The folder for the store.")
  private Path folder = Path.of("");

  @Option(
      names = "--f",
      paramLabel = "N",
      description = "How many servers may be faulty at once (default: 1).")
  private int f = 1;

  @Option(
      names = "--m",
      paramLabel = "N",
      description =
          "How many fragments make a block, more than f (default: f+1). There are m+2f servers.")
  private @Nullable Integer m;

  @Option(
      names = "--size",
      paramLabel = "SIZE",
      required = true,
      description = "Each volume's size, such as 512M or 2T. Only what is written takes space.")
  private String size = "";

  @Option(
      names = "--volumes",
      split = ",",
      paramLabel = "NAME",
      description = "The volumes' names (default: disk).")
  private @Nullable List<String> names;

  @Option(
      names = "--block-size",
      paramLabel = "SIZE",
      description = "A power of two from 4K to 1M (default: ${DEFAULT-VALUE}).")
  private String blockSize = "64K";

  @Option(
      names = "--base-port",
      paramLabel = "N",
      description = "Server I listens on port N+I (default: ${DEFAULT-VALUE}).")
  private int basePort = 7600;

  @Option(
      names = "--hosts",
      split = ",",
      paramLabel = "HOST",
      description = "One host for each server (default: loopback).")
  private @Nullable List<String> hosts;

  @Override
  public Integer call() throws IOException {
    OptionValues.requireInRange("--f", f, 1, CodeParameters.MAX_F);
    CodeParameters code = new CodeParameters(
        f,
        OptionValues.requireInRange("--m", m == null ? f + 1 : m, f + 1, CodeParameters.MAX_M),
        OptionValues.parseOption("--block-size", blockSize, BlockStoreFile::parseBlockSize));
    BlockStoreCreator.create(folder, code, volumes(), addresses(code));
    System.out.printf(
        "Wrote a block store of %s servers to %s. Any %s of them may fail or lie.%nStart it with: tagma blocks up %s%n",
        code.servers(), folder, f, folder);
    return 0;
  }

  private Map<String, Long> volumes() {
    long bytes = OptionValues.parseOption("--size", size, BlockStoreFile::parseVolumeSize);
    Map<String, Long> volumes = new LinkedHashMap<>();
    for (String typed : names == null ? List.of("disk") : names) {
      String name = OptionValues.parseOption("--volumes", typed, BlockStoreFile::parseVolumeName);
      ConfigException.require(
          volumes.put(name, bytes) == null, "--volumes names '" + name + "' twice");
    }
    return volumes;
  }

  private List<Address> addresses(CodeParameters code) {
    int n = code.servers();
    OptionValues.requireInRange("--base-port", basePort, 1, 65_536 - n);
    List<String> all = hosts == null ? Collections.nCopies(n, "127.0.0.1") : hosts;
    ConfigException.require(
        all.size() == n, "f and m call for " + n + " servers, and --hosts names " + all.size());
    return code.everyServer().stream()
        .map(index -> new Address(Address.parseHost(all.get(index)), basePort + index))
        .toList();
  }
}
