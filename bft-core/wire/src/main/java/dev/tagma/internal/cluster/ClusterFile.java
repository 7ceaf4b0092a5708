package dev.tagma.internal.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/** Reads and writes {@code cluster.yaml}. */
public final class ClusterFile {
  public static final String NAME = "cluster.yaml";

  private static final int FORMAT = 1;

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
        "execution",
        "origin",
        "replicas",
        "clients");
    ProtocolKind protocol = file.get("protocol").choice(ProtocolKind.class);
    // One replica alone is the unreplicated server of the benchmarks.
    int f = file.get("f").integer(file.get("replicas").items().size() == 1 ? 0 : 1, Limits.FAULTS);
    Set<Object> taken = new HashSet<>();
    List<Cluster.Member> members = members(file.get("replicas"), taken);
    try {
      protocol.checkReplicas(f, members.size());
    } catch (ConfigException e) {
      throw file.get("f").error(String.valueOf(e.getMessage()));
    }
    Optional<Section> execution = file.find("execution").map(ExecutionSection::open);
    return new Cluster(
        file.get("cluster").hex(Cluster.ID_BYTES),
        file.get("epoch").number(0, Integer.MAX_VALUE),
        protocol,
        f,
        file.find("witnesses").map(setting -> witnesses(setting, protocol, f)).orElse(0),
        new ServiceSpec(
            file.get("service").as(ServiceSpec::parseName),
            file.find("service-jar-sha256").map(Setting::digest)),
        form(file.get("usig-form"), members),
        new Cadence(
            file.get("checkpoint-slots").integer(1, Cadence.MAX_SLOTS),
            file.get("checkpoint-bytes").integer(1, Cadence.MAX_BYTES)),
        members,
        clients(file.get("clients"), taken),
        execution.map(ExecutionSection::rules).orElse(ExecutionRules.VERSION_1),
        execution
            .map(section -> ExecutionSection.firstPrimary(section, members.size()))
            .orElse(new ReplicaId(0)),
        file.find("origin").map(ClusterFile::origin));
  }

  private static Snapshot origin(Setting setting) {
    Section origin = setting.section("slot", "history", "root");
    return new Snapshot(
        origin.get("slot").number(0, Decoder.NUMBER_LIMIT - 1),
        origin.get("history").digest(),
        origin.get("root").digest());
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
          "id",
          "host",
          "port",
          "signing-key",
          "tls-key",
          "usig",
          "usig-key",
          "usig-millis",
          "usig-start");
      ReplicaId id = new ReplicaId(entry.get("id").integer(0, Limits.REPLICAS - 1));
      Address address = address(entry);
      entry.get("id").claim(id, taken);
      entry.get("port").claim(address, taken);
      Cluster.Member member = new Cluster.Member(
          id,
          address,
          keys(entry, taken),
          usig(entry),
          entry
              .find("usig-start")
              .map(start -> start.number(0, Decoder.NUMBER_LIMIT - 1))
              .orElse(0L));
      entry.get("usig-key").claim(member.usig().key(), taken);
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
      entry.get("name").claim(id, taken);
      clients.put(
          id,
          new Cluster.Client(id, entry.get("role").choice(Caller.Role.class), keys(entry, taken)));
    }
    return clients;
  }

  /** Reads the keys {@code host} and {@code port}. */
  public static Address address(Section entry) {
    return new Address(
        entry.get("host").as(Address::parseHost), entry.get("port").integer(1, 65_535));
  }

  /** Returns the lines that {@link #address} reads. */
  public static String lines(Address address) {
    return "host: \"%s\"\nport: %s\n".formatted(address.host(), address.port());
  }

  /** Reads the keys {@code signing-key} and {@code tls-key}. */
  public static PublicKeys keys(Section entry) {
    return new PublicKeys(
        entry.get("signing-key").hex(PublicKeys.SIGNING_BYTES),
        entry.get("tls-key").digest());
  }

  private static PublicKeys keys(Section entry, Set<Object> taken) {
    PublicKeys keys = keys(entry);
    entry.get("signing-key").claim(keys.signing(), taken);
    entry.get("tls-key").claim(keys.tls(), taken);
    return keys;
  }

  public static void write(Path folder, Cluster cluster) throws IOException {
    StringBuilder text = new StringBuilder("""
        # A Tagma cluster. This file is public, and every replica and client has a copy.
        # Hosts, ports and usig-millis may be changed. Only 'tagma admin' changes the rest, once a
        # replica has started, and the file is then written anew.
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
        %s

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
            cluster.cadence().bytes(),
            ExecutionSection.text(cluster)
                + cluster.origin().map(ClusterFile::lines).orElse("")));
    for (Cluster.Member member : cluster.members()) {
      text.append("  - id: ").append(member.id().index()).append('\n');
      text.append(
          (lines(member.address()) + lines(member.keys()) + lines(member.usig())).indent(4));
      text.append(member.usigStart() == 0 ? "" : "    usig-start: " + member.usigStart() + "\n");
    }
    text.append("\n# Roles: read-only, read-write or admin.\nclients:\n");
    for (Cluster.Client client : cluster.clientsByName()) {
      text.append("  - name: \"").append(client.id().name()).append("\"\n");
      text.append("    role: ").append(Spelling.of(client.role())).append('\n');
      text.append(lines(client.keys()).indent(4));
    }
    Folders.replace(folder.resolve(NAME), text.toString().getBytes(UTF_8));
  }

  /** Returns the lines that {@link #keys(Section)} reads. */
  public static String lines(PublicKeys keys) {
    return Setting.hexLine("signing-key", keys.signing())
        + Setting.hexLine("tls-key", keys.tls().toBytes());
  }

  private static String lines(Snapshot origin) {
    return "# The checkpoint that this epoch starts from.\norigin:\n  slot: %s\n  history: \"%s\"\n  root: \"%s\"\n"
        .formatted(origin.slot(), origin.history(), origin.root());
  }

  private static String hex(Bytes bytes) {
    return HexFormat.of().formatHex(bytes.toByteArray());
  }
}
