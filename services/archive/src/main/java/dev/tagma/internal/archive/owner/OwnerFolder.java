package dev.tagma.internal.archive.owner;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.archive.remote.ProviderConfig;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * An owner's folder, with the key and the settings that were read from it. {@code archive.yaml} and
 * the key suffice to restore everything, and all else in the folder may be lost, as in SafeStore
 * (Kotla, 2008), section 5.5.2.
 *
 * @param need how many providers suffice to restore data that is stored from now on
 * @param timeout the limit on each call to a provider
 */
public record OwnerFolder(
    Path path,
    ArchiveKey key,
    int need,
    List<ProviderConfig> providerConfigs,
    RetentionPolicy retention,
    Duration timeout) {
  public static final String FILE = "archive.yaml";
  public static final int MAX_PROVIDERS = 32;

  private static final int FORMAT = 1;
  private static final int DEFAULT_TIMEOUT_SECONDS = 60;

  public static OwnerFolder read(Path path) {
    YamlFile.requireExists(path.resolve(FILE), "an archive owner's", "archive init", "owner");
    YamlSection file = YamlFile.read(
        path.resolve(FILE),
        FORMAT,
        "owner-key",
        "need",
        "keep-days",
        "timeout-seconds",
        "providers");
    ArchiveKey key = ArchiveKey.read(new KeyFolder(path));
    ConfigException.require(
        key.ownerId().equals(file.get("owner-key").digest()),
        "%s is the wrong key: it is not that of the archive in %s"
            .formatted(path.resolve("keys").resolve(ArchiveKey.FILE), path.resolve(FILE)));
    Set<Object> seen = new HashSet<>();
    List<ProviderConfig> providerConfigs = file.get("providers").items(MAX_PROVIDERS).stream()
        .map(item -> parseProvider(item, seen))
        .toList();
    return new OwnerFolder(
        path,
        key,
        file.get("need").integer(1, providerConfigs.size()),
        providerConfigs,
        retention(file.find("keep-days")),
        Duration.ofSeconds(file.find("timeout-seconds")
            .map(setting -> setting.integer(1, 86_400))
            .orElse(DEFAULT_TIMEOUT_SECONDS)));
  }

  /**
   * Generates and writes the key of a new archive, and returns the id by which providers know its
   * owner.
   */
  public static Digest createKey(Path path) throws IOException {
    return ArchiveKey.generate(new KeyFolder(path)).ownerId();
  }

  /**
   * Writes a new {@code archive.yaml}.
   *
   * @param entries the YAML lines of each provider, in order
   */
  public static void write(
      Path path, Digest owner, int need, RetentionPolicy retention, List<String> entries)
      throws IOException {
    Files.writeString(Files.createFile(path.resolve(FILE), KeyFolder.SECRET_FILE), """
        # A Tagma archive. Keep a copy of this file and of keys/archive.key somewhere safe: with them
        # everything can be restored, and without the key nothing.
        format: %s
        # What providers know the owner by. It is no secret.
        owner-key: "%s"
        # How many providers suffice to restore newly stored data.
        need: %s
        # How long each snapshot is kept, and the first of each day, week, month and year. Nothing can
        # shorten that afterwards. Snapshots expire even if no newer ones are taken.
        keep-days:
        %s
        # Their order matters. Replace one in its place, and add new ones at the end.
        providers:
        %s""".formatted(
            FORMAT,
            owner,
            need,
            Stream.of(RetentionPolicy.Tier.values())
                .map(tier -> "  " + EnumNames.of(tier) + ": " + retention.days().get(tier) + "\n")
                .collect(Collectors.joining()),
            String.join("", entries)));
  }

  /** Returns the YAML lines that list a Tagma provider in {@code archive.yaml}. */
  public static String providerEntry(Address address, PublicKeys keys) {
    return "  - "
        + (ClusterFile.toYaml(address) + ClusterFile.toYaml(keys)).indent(4).stripLeading();
  }

  /**
   * Parses {@code keep-days}. A tier that is left out gets its suggested days if those are at most
   * {@link RetentionPolicy#DEFAULT_LONGEST_DAYS}, as for {@code all} and {@code daily}. A longer
   * tier stays unset, and taking a snapshot then fails, because a guess could lock data for years.
   */
  private static RetentionPolicy retention(Optional<YamlSetting> setting) {
    Optional<YamlSection> section = setting.map(all -> all.section(
        Stream.of(RetentionPolicy.Tier.values()).map(EnumNames::of).toArray(String[]::new)));
    Map<RetentionPolicy.Tier, Integer> days = new EnumMap<>(RetentionPolicy.Tier.class);
    for (RetentionPolicy.Tier tier : RetentionPolicy.Tier.values()) {
      section
          .flatMap(all -> all.find(EnumNames.of(tier)))
          .map(given ->
              given.integer(tier == RetentionPolicy.Tier.ALL ? 1 : 0, ArchiveTime.MAX_DAYS))
          .or(() -> Optional.of(tier.suggestedDays)
              .filter(usual -> usual <= RetentionPolicy.DEFAULT_LONGEST_DAYS))
          .ifPresent(count -> days.put(tier, count));
    }
    return new RetentionPolicy(days);
  }

  private static ProviderConfig parseProvider(YamlSetting item, Set<Object> seen) {
    YamlSection any = item.section(
        "host",
        "port",
        "signing-key",
        "tls-key",
        "disks-needed",
        "bucket",
        "region",
        "endpoint",
        "access-key",
        "secret-key");
    if (any.find("bucket").isEmpty()) {
      YamlSection entry = item.section("host", "port", "signing-key", "tls-key", "disks-needed");
      ProviderConfig.Tagma config = new ProviderConfig.Tagma(
          ClusterFile.readAddress(entry),
          ClusterFile.readKeys(entry),
          entry
              .find("disks-needed")
              .map(given -> given.integer(1, ProviderCapacity.MAX_DISKS))
              .orElse(0));
      entry.get("tls-key").requireUnique(config.keys().tls(), seen);
      return config;
    }
    YamlSection entry = item.section("bucket", "region", "endpoint", "access-key", "secret-key");
    ProviderConfig.S3 config = new ProviderConfig.S3(
        entry.get("bucket").text(),
        entry.find("region").map(YamlSetting::text).orElse("us-east-1"),
        entry.find("endpoint").map(given -> given.as(OwnerFolder::parseEndpoint)),
        entry
            .find("access-key")
            .or(() -> entry.find("secret-key"))
            .map(either -> Map.entry(
                entry.get("access-key").text(), entry.get("secret-key").text())));
    entry.get("bucket").requireUnique(List.of(config.bucket(), config.endpoint()), seen);
    return config;
  }

  private static URI parseEndpoint(String typed) {
    try {
      URI uri = new URI(typed);
      if (uri.getHost() != null
          && List.of("http", "https")
              .contains(String.valueOf(uri.getScheme()).toLowerCase(Locale.ROOT))) {
        return uri;
      }
    } catch (URISyntaxException e) {
      // The message below says what is wanted.
    }
    throw new ConfigException("must be a URL such as https://s3.example.com");
  }
}
