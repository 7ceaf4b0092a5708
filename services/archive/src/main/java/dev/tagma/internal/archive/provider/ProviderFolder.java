package dev.tagma.internal.archive.provider;

import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.ByteSizes;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A provider's folder, with the settings that were read from it. The folder holds
 * {@code provider.yaml}, the provider's keys, and by default the folders that serve as its disks.
 */
public record ProviderFolder(
    Path path, Address listen, List<Path> disks, Map<ClientId, Owner> owners) {
  public static final String FILE = "provider.yaml";

  private static final int FORMAT = 1;
  private static final int MAX_OWNERS = 1024;
  private static final long MAX_QUOTA = 1L << 60;

  /**
   * An owner that may use the provider.
   *
   * @param key the hash of the owner's public TLS key
   * @param quota how many bytes the owner may fill, on all disks together
   */
  public record Owner(Digest key, long quota) {}

  public static ProviderFolder read(Path path) {
    YamlFile.requireExists(path.resolve(FILE), "a provider's", "archive init", "provider-0");
    YamlSection file = YamlFile.read(path.resolve(FILE), FORMAT, "host", "port", "disks", "owners");
    Set<Object> seen = new HashSet<>();
    List<Path> disks = new ArrayList<>();
    for (YamlSetting item : file.get("disks").items(ProviderCapacity.MAX_DISKS)) {
      disks.add(path.resolve(item.path()).toAbsolutePath().normalize());
      item.requireUnique(disks.get(disks.size() - 1), seen);
    }
    Map<ClientId, Owner> owners = new LinkedHashMap<>();
    for (YamlSetting item : file.get("owners").items(MAX_OWNERS)) {
      YamlSection entry = item.section("name", "owner-key", "quota");
      ClientId name = entry.get("name").as(ClientId::parse);
      Owner owner = new Owner(
          entry.get("owner-key").digest(), entry.get("quota").as(ProviderFolder::parseQuota));
      entry.get("name").requireUnique(name, seen);
      entry.get("owner-key").requireUnique(owner.key(), seen);
      owners.put(name, owner);
    }
    return new ProviderFolder(path, ClusterFile.readAddress(file), disks, owners);
  }

  public static long parseQuota(String typed) {
    return ByteSizes.parse(typed, 0, MAX_QUOTA);
  }

  /**
   * Writes the settings, disk folders and keys of a new provider with one owner into an empty
   * folder, and returns the provider's public keys.
   */
  public static PublicKeys create(Path path, Address address, int disks, Owner owner)
      throws IOException {
    List<String> names = disks == 1
        ? List.of("data")
        : IntStream.range(0, disks).mapToObj(disk -> "data/disk-" + disk).toList();
    for (String name : names) {
      Files.createDirectories(path.resolve(name));
    }
    Files.writeString(path.resolve(FILE), """
        # A provider of Tagma archives. Whoever can read keys/ can sign as it.
        format: %s
        # Where it listens.
        %s
        # A folder on each disk. Each object is coded across all. Add new ones at the end.
        disks:
        %s
        # Each owner has a folder of that name on every disk. Its key is in its archive.yaml.
        owners:
          - name: owner
            owner-key: "%s"
            quota: %s
        """.formatted(
            FORMAT,
            ClusterFile.toYaml(address),
            names.stream().map(name -> "  - " + name + "\n").collect(Collectors.joining()),
            owner.key(),
            ByteSizes.format(owner.quota())));
    return new KeyFolder(path).generate("a provider of archives");
  }
}
