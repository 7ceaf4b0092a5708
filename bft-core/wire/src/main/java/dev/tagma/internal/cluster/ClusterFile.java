package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Reads and writes {@code cluster.yaml}. */
public final class ClusterFile {
  public static final String NAME = "cluster.yaml";

  private static final int FORMAT = 1;
  private static final int KEY_BYTES = 32;

  private ClusterFile() {}

  public static Cluster read(Path folder) {
    Section file = YamlFile.read(
        folder.resolve(NAME),
        FORMAT,
        "cluster",
        "epoch",
        "protocol",
        "f",
        "witnesses",
        "service",
        "service-jar-sha256",
        "usig-form",
        "checkpoint-slots",
        "checkpoint-bytes",
        "replicas",
        "clients");
    ProtocolKind protocol = file.get("protocol").choice(ProtocolKind.class);
    int f = file.get("f").integer(1, Limits.FAULTS);
    Set<Object> taken = new HashSet<>();
    List<Cluster.Member> members = members(file.get("replicas"), taken);
    try {
      protocol.checkReplicas(f, members.size());
    } catch (ConfigException e) {
      throw file.get("f").error(String.valueOf(e.getMessage()));
    }
    return new Cluster(
        file.get("cluster").hex(Cluster.ID_BYTES),
        file.get("epoch").number(0, Integer.MAX_VALUE),
        protocol,
        f,
        file.find("witnesses").map(setting -> witnesses(setting, protocol, f)).orElse(0),
        new ServiceSpec(
            file.get("service").as(ServiceSpec::parseName),
            file.find("service-jar-sha256").map(ClusterFile::digest)),
        form(file.get("usig-form"), members),
        new Cadence(
            file.get("checkpoint-slots").integer(1, Cadence.MAX_SLOTS),
            file.get("checkpoint-bytes").integer(1, Cadence.MAX_BYTES)),
        members,
        clients(file.get("clients"), taken));
  }

  private static int witnesses(Setting setting, ProtocolKind protocol, int f) {
    int given = setting.integer(0, Limits.REPLICAS);
    return setting.as(unused -> protocol.checkWitnesses(f, given));
  }

  private static UsigForm form(Setting setting, List<Cluster.Member> members) {
    return setting.as(text -> Spelling.choose(UsigForm.class, text)
        .check(members.stream().map(member -> member.usig().backend()).toList()));
  }

  /** Reads the keys {@code usig}, {@code usig-key} and {@code usig-millis}. */
  public static UsigPin usig(Section entry) {
    return new UsigPin(
        entry.get("usig").choice(UsigBackend.class),
        entry.get("usig-key").hexUpTo(UsigPin.MAX_KEY_BYTES),
        entry
            .find("usig-millis")
            .map(setting -> setting.integer(0, UsigPin.MAX_MILLIS))
            .orElse(0));
  }

  /** Returns the lines that {@link #usig} reads. */
  public static String lines(UsigPin usig) {
    return "usig: %s\nusig-key: \"%s\"\nusig-millis: %s\n"
        .formatted(Spelling.of(usig.backend()), hex(usig.key()), usig.millis());
  }

  private static List<Cluster.Member> members(Setting list, Set<Object> taken) {
    Map<ReplicaId, Cluster.Member> members = new TreeMap<>();
    for (Setting item : list.items()) {
      Section entry = item.section(
          "id", "host", "port", "signing-key", "tls-key", "usig", "usig-key", "usig-millis");
      ReplicaId id = new ReplicaId(entry.get("id").integer(0, Limits.REPLICAS - 1));
      Address address = new Address(
          entry.get("host").as(Address::parseHost), entry.get("port").integer(1, 65_535));
      claim(id, entry.get("id"), taken);
      claim(address, entry.get("port"), taken);
      Cluster.Member member = new Cluster.Member(id, address, keys(entry, taken), usig(entry));
      claim(member.usig().key(), entry.get("usig-key"), taken);
      members.put(id, member);
    }
    for (int i = 0; i < members.size(); i++) {
      if (!members.containsKey(new ReplicaId(i))) {
        throw list.error("replica " + i + " is missing; ids count from 0, without gaps");
      }
    }
    return List.copyOf(members.values());
  }

  private static Map<ClientId, Cluster.Client> clients(Setting list, Set<Object> taken) {
    Map<ClientId, Cluster.Client> clients = new HashMap<>();
    for (Setting item : list.items()) {
      Section entry = item.section("name", "role", "signing-key", "tls-key");
      ClientId id = entry.get("name").as(ClientId::parse);
      claim(id, entry.get("name"), taken);
      clients.put(
          id,
          new Cluster.Client(id, entry.get("role").choice(Caller.Role.class), keys(entry, taken)));
    }
    return clients;
  }

  private static PublicKeys keys(Section entry, Set<Object> taken) {
    PublicKeys keys =
        new PublicKeys(entry.get("signing-key").hex(KEY_BYTES), digest(entry.get("tls-key")));
    claim(keys.signing(), entry.get("signing-key"), taken);
    claim(keys.tls(), entry.get("tls-key"), taken);
    return keys;
  }

  private static void claim(Object value, Setting where, Set<Object> taken) {
    if (!taken.add(value)) {
      throw where.error("an earlier entry has the same; each needs its own");
    }
  }

  private static Digest digest(Setting setting) {
    return Decoder.decode(setting.hex(Digest.BYTES), Digest::read);
  }

  public static void write(Path folder, Cluster cluster) throws IOException {
    StringBuilder text = new StringBuilder("""
        # A Tagma cluster. This file is public, and every replica and client has a copy.
        # Hosts, ports and usig-millis may be changed. All else is fixed once a replica has started.
        format: %s
        cluster: "%s"
        epoch: %s

        # The protocol, and how many replicas may be faulty at once.
        protocol: %s
        f: %s
        # How many replicas, the last ones, order but neither run the service nor store its state.
        witnesses: %s

        # A built-in service or a class name.
        service: "%s"
        %s
        # How the trusted counters certify messages: hmac or signature.
        usig-form: %s

        # A checkpoint is due after so many slots, or so many bytes of batches and writes.
        checkpoint-slots: %s
        checkpoint-bytes: %s

        replicas:
        """.formatted(
            FORMAT,
            hex(cluster.id()),
            cluster.epoch(),
            Spelling.of(cluster.protocol()),
            cluster.f(),
            cluster.witnesses(),
            cluster.service().name(),
            cluster
                .service()
                .jar()
                .map(jar -> "service-jar-sha256: \"" + jar + "\"\n")
                .orElse(""),
            Spelling.of(cluster.usigForm()),
            cluster.cadence().slots(),
            cluster.cadence().bytes()));
    for (Cluster.Member member : cluster.members()) {
      text.append("  - id: ").append(member.id().index()).append('\n');
      text.append(field("host", member.address().host()));
      text.append("    port: ").append(member.address().port()).append('\n');
      text.append(fields(member.keys())).append(lines(member.usig()).indent(4));
    }
    text.append("\n# Roles: read-only, read-write or admin.\nclients:\n");
    for (Cluster.Client client : cluster.clientsByName()) {
      text.append("  - name: \"").append(client.id().name()).append("\"\n");
      text.append("    role: ").append(Spelling.of(client.role())).append('\n');
      text.append(fields(client.keys()));
    }
    Files.writeString(folder.resolve(NAME), text);
  }

  private static String fields(PublicKeys keys) {
    return field("signing-key", hex(keys.signing()))
        + field("tls-key", keys.tls().toString());
  }

  private static String field(String key, String value) {
    return "    " + key + ": \"" + value + "\"\n";
  }

  private static String hex(Bytes bytes) {
    return HexFormat.of().formatHex(bytes.toByteArray());
  }
}
