package dev.tagma.internal.archive.owner;

import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.remote.Site;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.internal.yaml.YamlFile;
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
 * An owner's folder. {@code archive.yaml} and the key restore everything, and all else in it can be
 * lost.
 *
 * @param need how many providers are to give new data back
 */
public record OwnerFolder(
    Path path, ArchiveKey key, int need, List<Site> sites, Ladder ladder, Duration timeout) {
  public static final String FILE = "archive.yaml";
  public static final int MAX_PROVIDERS = 32;

  private static final int FORMAT = 1;
  private static final int DEFAULT_TIMEOUT_SECONDS = 60;

  public static OwnerFolder read(Path path) {
    YamlFile.requireIn(path.resolve(FILE), "an archive owner's", "archive init", "owner");
    Section file = YamlFile.read(
        path.resolve(FILE),
        FORMAT,
        "owner-key",
        "need",
        "keep-days",
        "timeout-seconds",
        "providers");
    ArchiveKey key = ArchiveKey.read(new KeyFolder(path));
    ConfigException.require(
        key.owner().equals(file.get("owner-key").digest()),
        "%s is the wrong key: it is not that of the archive in %s"
            .formatted(path.resolve("keys").resolve(ArchiveKey.FILE), path.resolve(FILE)));
    Set<Object> taken = new HashSet<>();
    List<Site> sites = file.get("providers").items(MAX_PROVIDERS).stream()
        .map(item -> site(item, taken))
        .toList();
    return new OwnerFolder(
        path,
        key,
        file.get("need").integer(1, sites.size()),
        sites,
        ladder(file.find("keep-days")),
        Duration.ofSeconds(file.find("timeout-seconds")
            .map(setting -> setting.integer(1, 86_400))
            .orElse(DEFAULT_TIMEOUT_SECONDS)));
  }

  /** Writes the key of a new archive, and returns what providers know its owner by. */
  public static Digest createKey(Path path) throws IOException {
    return ArchiveKey.generate(new KeyFolder(path)).owner();
  }

  /** Writes the file, given the providers' entries. */
  public static void write(Path path, Digest owner, int need, Ladder ladder, List<String> entries)
      throws IOException {
    Files.writeString(Files.createFile(path.resolve(FILE), KeyFolder.SECRET_FILE), """
        # A Tagma archive. Keep a copy of this file and of keys/archive.key somewhere safe: with them
        # everything can be restored, and without the key nothing.
        format: %s
        # What providers know the owner by. It is no secret.
        owner-key: "%s"
        # Any so many providers give new data back.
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
            Stream.of(Ladder.Rung.values())
                .map(rung -> "  " + Spelling.of(rung) + ": " + ladder.days().get(rung) + "\n")
                .collect(Collectors.joining()),
            String.join("", entries)));
  }

  /** Returns the lines that list a Tagma provider. */
  public static String entry(Address address, PublicKeys keys) {
    return "  - "
        + (ClusterFile.lines(address) + ClusterFile.lines(keys)).indent(4).stripLeading();
  }

  private static Ladder ladder(Optional<Setting> setting) {
    Optional<Section> section = setting.map(all ->
        all.section(Stream.of(Ladder.Rung.values()).map(Spelling::of).toArray(String[]::new)));
    Map<Ladder.Rung, Integer> days = new EnumMap<>(Ladder.Rung.class);
    for (Ladder.Rung rung : Ladder.Rung.values()) {
      section
          .flatMap(all -> all.find(Spelling.of(rung)))
          .map(given -> given.integer(rung == Ladder.Rung.ALL ? 1 : 0, Times.MAX_DAYS))
          .or(() ->
              Optional.of(rung.usualDays).filter(usual -> usual <= Ladder.DEFAULT_LONGEST_DAYS))
          .ifPresent(count -> days.put(rung, count));
    }
    return new Ladder(days);
  }

  private static Site site(Setting item, Set<Object> taken) {
    Section any = item.section(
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
      Section entry = item.section("host", "port", "signing-key", "tls-key", "disks-needed");
      Site.Tagma site = new Site.Tagma(
          ClusterFile.address(entry),
          ClusterFile.keys(entry),
          entry
              .find("disks-needed")
              .map(given -> given.integer(1, Offer.MAX_DISKS))
              .orElse(0));
      entry.get("tls-key").claim(site.keys().tls(), taken);
      return site;
    }
    Section entry = item.section("bucket", "region", "endpoint", "access-key", "secret-key");
    Site.S3 site = new Site.S3(
        entry.get("bucket").text(),
        entry.find("region").map(Setting::text).orElse("us-east-1"),
        entry.find("endpoint").map(given -> given.as(OwnerFolder::parseEndpoint)),
        entry
            .find("access-key")
            .or(() -> entry.find("secret-key"))
            .map(either -> Map.entry(
                entry.get("access-key").text(), entry.get("secret-key").text())));
    entry.get("bucket").claim(List.of(site.bucket(), site.endpoint()), taken);
    return site;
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
