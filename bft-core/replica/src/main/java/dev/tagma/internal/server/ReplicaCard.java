package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.YamlFile;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * What {@code keygen} prints of a replica: all that others need to give it a seat.
 *
 * @param address unless it keeps the one that it has
 * @param counter of the signature form, unless it keeps the one that it has
 */
public record ReplicaCard(
    ReplicaId id, Optional<Address> address, PublicKeys keys, Optional<UsigPin> counter) {
  private static final int FORMAT = 1;

  /** Reads one, and checks its counter's enrolment. */
  public static ReplicaCard read(Path path) {
    Section file = YamlFile.read(
        path,
        FORMAT,
        Stream.concat(
                Stream.of("id", "host", "port", "signing-key", "tls-key"), Enrolment.KEYS.stream())
            .toArray(String[]::new));
    return new ReplicaCard(
        new ReplicaId(file.get("id").integer(0, Limits.REPLICAS - 1)),
        file.find("host").or(() -> file.find("port")).map(unused -> ClusterFile.address(file)),
        ClusterFile.keys(file),
        file.find("usig")
            .map(backend -> backend.choice(UsigBackend.class) == UsigBackend.NONSECURE
                ? nonsecure(file)
                : Enrolment.read(file).pin()));
  }

  /** Reads some, and refuses two for one replica. They are returned in the order of their ids. */
  public static List<ReplicaCard> readAll(List<Path> paths) {
    Map<ReplicaId, ReplicaCard> cards = new TreeMap<>();
    for (Path path : paths) {
      ReplicaCard card = read(path);
      ConfigException.require(
          cards.put(card.id, card) == null, path + " is a second file for " + card.id);
    }
    return List.copyOf(cards.values());
  }

  private static UsigPin nonsecure(Section file) {
    return new UsigPin(
        UsigBackend.NONSECURE, file.get("usig-key").hex(PublicKeys.SIGNING_BYTES), 0);
  }

  /** Returns the text of one, given the lines that describe its counter. */
  static String text(ReplicaId id, Optional<Address> address, PublicKeys keys, String counter) {
    return "# A replica, for 'tagma init' and 'tagma admin'. This file is public.\nformat: %s\nid: %s\n"
            .formatted(FORMAT, id.index())
        + address.map(ClusterFile::lines).orElse("")
        + ClusterFile.lines(keys)
        + counter;
  }
}
