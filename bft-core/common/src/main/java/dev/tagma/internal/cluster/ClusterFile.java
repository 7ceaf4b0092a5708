package dev.tagma.internal.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.internal.yaml.TextFile;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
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

/** The reader and writer of {@code cluster.yaml}, the file that holds a {@link ClusterConfig}. */
public final class ClusterFile {
  public static final String NAME = "cluster.yaml";

  private static final int FORMAT = 1;

  private ClusterFile() {}

  public static ClusterConfig read(Path folder) {
    return readFile(folder.resolve(NAME));
  }

  /** Reads a copy of {@code cluster.yaml}, which may have any name. */
  public static ClusterConfig readFile(Path path) {
    return parse(path, TextFile.read(path));
  }

  /**
   * Throws {@link ConfigException} unless a configuration would be read back from its file as it
   * is. A process that entered an epoch with any other could not start again.
   */
  public static void requireReadable(ClusterConfig cluster) {
    ConfigException.require(
        parse(Path.of(NAME), toText(cluster)).digest().equals(cluster.digest()),
        NAME + " cannot hold this configuration as it is");
  }

  private static ClusterConfig parse(Path path, String text) {
    YamlSection file = YamlFile.parse(
        path,
        text,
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
    // f may be 0 only with a single replica, which the benchmarks use as their unreplicated server.
    int f = file.get("f").integer(file.get("replicas").items().size() == 1 ? 0 : 1, Limits.FAULTS);
    Set<Object> used = new HashSet<>();
    List<ClusterConfig.Member> members = readMembers(file.get("replicas"), used);
    try {
      protocol.checkReplicas(f, members.size());
    } catch (ConfigException e) {
      throw file.get("f").error(String.valueOf(e.getMessage()));
    }
    Optional<YamlSection> execution = file.find("execution").map(ExecutionSection::open);
    return new ClusterConfig(
        file.get("cluster").hex(ClusterConfig.ID_BYTES),
        file.get("epoch").number(0, Integer.MAX_VALUE),
        protocol,
        f,
        file.find("witnesses")
            .map(setting -> readWitnesses(setting, protocol, f))
            .orElse(0),
        new ServiceSpec(
            file.get("service").as(ServiceSpec::parseName),
            file.find("service-jar-sha256").map(YamlSetting::digest)),
        readUsigForm(file.get("usig-form"), members),
        new CheckpointInterval(
            file.get("checkpoint-slots").integer(1, CheckpointInterval.MAX_SLOTS),
            file.get("checkpoint-bytes").integer(1, CheckpointInterval.MAX_BYTES)),
        members,
        readClients(file.get("clients"), used),
        execution.map(ExecutionSection::rules).orElse(ExecutionRules.VERSION_1),
        execution
            .map(section -> ExecutionSection.firstPrimary(section, members.size()))
            .orElse(new ReplicaId(0)),
        file.find("origin").map(ClusterFile::readInitialCheckpoint));
  }

  private static CheckpointId readInitialCheckpoint(YamlSetting setting) {
    YamlSection initialCheckpoint = setting.section("slot", "history", "root");
    return new CheckpointId(
        initialCheckpoint.get("slot").number(0, Decoder.NUMBER_LIMIT - 1),
        initialCheckpoint.get("history").digest(),
        initialCheckpoint.get("root").digest());
  }

  private static int readWitnesses(YamlSetting setting, ProtocolKind protocol, int f) {
    int given = setting.integer(0, Limits.REPLICAS);
    return setting.as(unused -> protocol.checkWitnesses(f, given));
  }

  private static UsigForm readUsigForm(YamlSetting setting, List<ClusterConfig.Member> members) {
    return setting.as(text -> EnumNames.choose(UsigForm.class, text)
        .check(members.stream().map(member -> member.usig().backend()).toList()));
  }

  /**
   * Reads a counter's pin from the settings {@code usig}, {@code usig-key} and {@code usig-millis}.
   */
  public static UsigPin readUsigPin(YamlSection entry) {
    return new UsigPin(
        entry.get("usig").choice(UsigBackend.class),
        entry.get("usig-key").hexUpTo(UsigPin.MAX_KEY_BYTES),
        entry
            .find("usig-millis")
            .map(setting -> setting.integer(0, UsigPin.MAX_MILLIS))
            .orElse(0));
  }

  /** Returns a counter's pin as the YAML lines that {@link #readUsigPin} reads. */
  public static String toYaml(UsigPin usig) {
    return "usig: %s\nusig-key: \"%s\"\nusig-millis: %s\n"
        .formatted(EnumNames.of(usig.backend()), hex(usig.key()), usig.millis());
  }

  private static List<ClusterConfig.Member> readMembers(YamlSetting list, Set<Object> used) {
    Map<ReplicaId, ClusterConfig.Member> members = new TreeMap<>();
    for (YamlSetting item : list.items()) {
      YamlSection entry = item.section(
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
      Address address = readAddress(entry);
      entry.get("id").requireUnique(id, used);
      entry.get("port").requireUnique(address, used);
      ClusterConfig.Member member = new ClusterConfig.Member(
          id,
          address,
          readKeys(entry, used),
          readUsigPin(entry),
          entry
              .find("usig-start")
              .map(start -> start.number(0, Decoder.NUMBER_LIMIT - 1))
              .orElse(0L));
      entry.get("usig-key").requireUnique(member.usig().key(), used);
      members.put(id, member);
    }
    for (int i = 0; i < members.size(); i++) {
      if (!members.containsKey(new ReplicaId(i))) {
        throw list.error("replica " + i + " is missing; ids count from 0, without gaps");
      }
    }
    return List.copyOf(members.values());
  }

  private static Map<ClientId, ClusterConfig.Client> readClients(
      YamlSetting list, Set<Object> used) {
    Map<ClientId, ClusterConfig.Client> clients = new HashMap<>();
    for (YamlSetting item : list.items()) {
      YamlSection entry = item.section("name", "role", "signing-key", "tls-key", "key-prefixes");
      ClientId id = entry.get("name").as(ClientId::parse);
      entry.get("name").requireUnique(id, used);
      clients.put(
          id,
          new ClusterConfig.Client(
              id,
              entry.get("role").choice(Caller.Role.class),
              readKeys(entry, used),
              entry.find("key-prefixes").stream()
                  .flatMap(prefixes -> prefixes.items(Limits.KEY_PREFIXES).stream())
                  .map(prefix -> Bytes.utf8(prefix.exactText()))
                  .toList()));
    }
    return clients;
  }

  /** Reads an address from the settings {@code host} and {@code port}. */
  public static Address readAddress(YamlSection entry) {
    return new Address(
        entry.get("host").as(Address::parseHost), entry.get("port").integer(1, 65_535));
  }

  /** Returns an address as the YAML lines that {@link #readAddress} reads. */
  public static String toYaml(Address address) {
    return "host: \"%s\"\nport: %s\n".formatted(address.host(), address.port());
  }

  /** Reads public keys from the settings {@code signing-key} and {@code tls-key}. */
  public static PublicKeys readKeys(YamlSection entry) {
    return new PublicKeys(
        entry.get("signing-key").hex(PublicKeys.SIGNING_BYTES),
        entry.get("tls-key").digest());
  }

  private static PublicKeys readKeys(YamlSection entry, Set<Object> used) {
    PublicKeys keys = readKeys(entry);
    entry.get("signing-key").requireUnique(keys.signing(), used);
    entry.get("tls-key").requireUnique(keys.tls(), used);
    return keys;
  }

  public static void write(Path folder, ClusterConfig cluster) throws IOException {
    Folders.replace(folder.resolve(NAME), toText(cluster).getBytes(UTF_8));
  }

  private static String toText(ClusterConfig cluster) {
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
            EnumNames.of(cluster.protocol()),
            cluster.f(),
            cluster.witnesses(),
            cluster.service().name(),
            cluster
                .service()
                .jar()
                .map(jar -> "service-jar-sha256: \"" + jar + "\"\n")
                .orElse(""),
            EnumNames.of(cluster.usigForm()),
            cluster.checkpointInterval().slots(),
            cluster.checkpointInterval().bytes(),
            ExecutionSection.toYaml(cluster)
                + cluster.initialCheckpoint().map(ClusterFile::toYaml).orElse("")));
    for (ClusterConfig.Member member : cluster.members()) {
      text.append("  - id: ").append(member.id().index()).append('\n');
      text.append(
          (toYaml(member.address()) + toYaml(member.keys()) + toYaml(member.usig())).indent(4));
      text.append(member.usigStart() == 0 ? "" : "    usig-start: " + member.usigStart() + "\n");
    }
    text.append("\n# Roles: read-only, read-write, admin or backup.\nclients:\n");
    for (ClusterConfig.Client client : cluster.clientsByName()) {
      text.append("  - name: \"").append(client.id().name()).append("\"\n");
      text.append("    role: ").append(EnumNames.of(client.role())).append('\n');
      text.append(toYaml(client.keys()).indent(4));
      text.append(client.keyPrefixes().isEmpty() ? "" : "    key-prefixes:\n");
      client
          .keyPrefixes()
          .forEach(prefix ->
              text.append("      - ").append(YamlSetting.quote(prefix.toUtf8())).append('\n'));
    }
    return text.toString();
  }

  /** Returns public keys as the YAML lines that {@link #readKeys(YamlSection)} reads. */
  public static String toYaml(PublicKeys keys) {
    return YamlSetting.hexLine("signing-key", keys.signing())
        + YamlSetting.hexLine("tls-key", keys.tls().toBytes());
  }

  private static String toYaml(CheckpointId initialCheckpoint) {
    return "# The checkpoint that this epoch starts from.\norigin:\n  slot: %s\n  history: \"%s\"\n  root: \"%s\"\n"
        .formatted(initialCheckpoint.slot(), initialCheckpoint.history(), initialCheckpoint.root());
  }

  private static String hex(Bytes bytes) {
    return HexFormat.of().formatHex(bytes.toByteArray());
  }
}
