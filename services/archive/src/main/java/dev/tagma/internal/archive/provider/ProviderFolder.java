package dev.tagma.internal.archive.provider;

import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.Sizes;
import dev.tagma.internal.yaml.YamlFile;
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

/** A provider's folder: {@code provider.yaml}, its keys, and by default its disks. */
public record ProviderFolder(
    Path path, Address listen, List<Path> disks, Map<ClientId, Owner> owners) {
  public static final String FILE = "provider.yaml";

  private static final int FORMAT = 1;
  private static final int MAX_OWNERS = 1024;
  private static final long MAX_QUOTA = 1L << 60;

  /** An owner's entry. */
  public record Owner(Digest key, long quota) {}

  public static ProviderFolder read(Path path) {
    YamlFile.requireIn(path.resolve(FILE), "a provider's", "archive init", "provider-0");
    Section file = YamlFile.read(path.resolve(FILE), FORMAT, "host", "port", "disks", "owners");
    Set<Object> taken = new HashSet<>();
    List<Path> disks = new ArrayList<>();
    for (Setting item : file.get("disks").items(Offer.MAX_DISKS)) {
      disks.add(path.resolve(item.path()).toAbsolutePath().normalize());
      item.claim(disks.get(disks.size() - 1), taken);
    }
    Map<ClientId, Owner> owners = new LinkedHashMap<>();
    for (Setting item : file.get("owners").items(MAX_OWNERS)) {
      Section entry = item.section("name", "owner-key", "quota");
      ClientId name = entry.get("name").as(ClientId::parse);
      Owner owner = new Owner(
          entry.get("owner-key").digest(), entry.get("quota").as(ProviderFolder::parseQuota));
      entry.get("name").claim(name, taken);
      entry.get("owner-key").claim(owner.key(), taken);
      owners.put(name, owner);
    }
    return new ProviderFolder(path, ClusterFile.address(file), disks, owners);
  }

  public static long parseQuota(String typed) {
    return Sizes.parse(typed, 0, MAX_QUOTA);
  }

  /** Fills an empty folder for one owner, and returns the provider's public keys. */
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
            ClusterFile.lines(address),
            names.stream().map(name -> "  - " + name + "\n").collect(Collectors.joining()),
            owner.key(),
            Sizes.format(owner.quota())));
    return new KeyFolder(path).generate("a provider of archives");
  }
}
