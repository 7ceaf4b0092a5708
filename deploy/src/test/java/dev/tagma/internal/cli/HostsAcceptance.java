package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Each member has a network namespace of its own, and sees no folder of the cluster but its own.
 * Replica 1 dials replica 0, so with replica 2 down, a write shows that it has found it.
 */
class HostsAcceptance extends ShellTestBase {
  /** Takes the file of names, the member's folder, and the command. */
  private static final String ENTER = """
      mount --bind "$1" /etc/hosts
      mount --bind "$2" "$PWD"
      cd "$(pwd -P)"
      shift 2
      exec "$@"
      """;

  enum Addressing {
    NAME,
    IPV4,
    IPV6
  }

  private final Map<String, String> names = new HashMap<>();
  private final Map<Integer, Process> replicas = new HashMap<>();
  private Namespaces network;
  private int writes;

  @BeforeEach
  void makeHosts() {
    network = new Namespaces(shell);
    network.create();
  }

  @AfterEach
  void removeHosts() {
    replicas.keySet().forEach(this::kill);
    network.close();
  }

  @ParameterizedTest
  @EnumSource
  void aPeerThatComesBackIsFoundAgain(Addressing addressing) throws Exception {
    form(addressing);
    kill(2);
    kill(0);

    start(0);

    write();
    start(2);
    assertThat(awaitAgreement().get("executed").asInt()).isPositive();
  }

  /** The client gives up after 15 s, and by default a JVM keeps an address for 30. */
  @Test
  void aPeerIsFoundAtANewAddressUnderItsName() throws Exception {
    form(Addressing.NAME);
    kill(2);
    kill(0);

    names.put(name(0), network.renumber(0));
    publishNames();
    start(0);

    write();
  }

  /** So it is with a container that has stopped. */
  @Test
  void aPeerIsFoundAfterItsNameWasUnknown() throws Exception {
    form(Addressing.NAME);
    kill(2);
    kill(0);
    String address = names.remove(name(0));
    publishNames();
    awaitOutput(1, "its host name is not known");

    names.put(name(0), address);
    publishNames();
    start(0);

    write();
  }

  private void form(Addressing addressing) throws Exception {
    shell.ids().forEach(id -> names.put(name(id), Namespaces.address(id)));
    publishNames();
    String hosts = switch (addressing) {
      case NAME -> shell.ids().stream().map(HostsAcceptance::name).collect(Collectors.joining(","));
      case IPV4 -> network.addresses();
      case IPV6 -> network.addIpv6();
    };
    shell
        .tagma("init", "c", "--protocol", "minbft", "--hosts", hosts, "--usig", "nonsecure")
        .ok();
    start(0, 1, 2);
    write();
  }

  /** Writes over the file in place, since that is what the hosts have mounted. */
  private void publishNames() throws IOException {
    Files.write(
        folder.resolve("hosts"),
        names.entrySet().stream()
            .map(name -> name.getValue() + " " + name.getKey())
            .toList());
  }

  private void start(int... ids) throws Exception {
    for (int id : ids) {
      ProcessBuilder replica = shell.builder(on(network.host(id), "replica-" + id, "replica", "."));
      replicas.put(
          id,
          replica.redirectErrorStream(true).redirectOutput(output(id).toFile()).start());
    }
    for (int id : ids) {
      awaitOutput(id, "listens on");
    }
  }

  private void kill(int id) {
    replicas.get(id).destroyForcibly().onExit().join();
  }

  private void write() {
    assertThat(asClient("kv", "-c", ".", "incr", "count")).isEqualTo(++writes + "\n");
  }

  @Override
  List<JsonNode> status() {
    return replicasIn(asClient("status", "-c", ".", "--json"));
  }

  private String asClient(String... arguments) {
    return shell.run(on(network.hub(), "client", arguments)).ok();
  }

  private void awaitOutput(int id, String words) throws InterruptedException {
    Shell.await(() -> {
      try {
        boolean alive = replicas.get(id).isAlive();
        String output = Files.readString(output(id));
        assertThat(alive).as(output).isTrue();
        return output.contains(words);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
  }

  private Path output(int id) {
    return folder.resolve(id + ".log");
  }

  /** {@code ip netns exec} gives the command mounts of its own. */
  private static String[] on(String host, String member, String... arguments) {
    return Stream.concat(
            Stream.of(
                "ip",
                "netns",
                "exec",
                host,
                "sh",
                "-ec",
                ENTER,
                "sh",
                "hosts",
                "c/" + member,
                Shell.TAGMA.toString()),
            Stream.of(arguments))
        .toArray(String[]::new);
  }

  private static String name(int id) {
    return "replica-" + id + ".test";
  }
}
