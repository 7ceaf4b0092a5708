package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tagma.internal.system.fixture.NetworkNamespaces;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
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
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that replicas on separate hosts find each other again after a restart, a change of address
 * or a failed name lookup. Each replica and the client has a network namespace of its own, and sees
 * only its own folder of the cluster.
 *
 * <p>Replica 1 opens the connection to replica 0. So while replica 2 is down, a successful write
 * shows that replica 1 has found replica 0.
 */
@Tag("long")
class SeparateHostsIT extends ShellTestBase {
  /**
   * A shell script that runs a command as if on a separate host. Its arguments are the file to
   * mount as {@code /etc/hosts}, the replica's or client's folder to mount over the working
   * directory, and the command.
   */
  private static final String ENTER_HOST_SCRIPT = """
      mount --bind "$1" /etc/hosts
      mount --bind "$2" "$PWD"
      cd "$(pwd -P)"
      shift 2
      exec "$@"
      """;

  /** How the configuration names the replicas' hosts. */
  enum Addressing {
    NAME,
    IPV4,
    IPV6
  }

  /** The address of each host name. A change takes effect at the next {@link #writeHostsFile}. */
  private final Map<String, String> addressesByName = new HashMap<>();

  private final Map<Integer, Process> replicas = new HashMap<>();
  private NetworkNamespaces network;
  private int writeCount;

  @BeforeEach
  void makeHosts() {
    network = new NetworkNamespaces(shell);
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
    startCluster(addressing);
    kill(2);
    kill(0);

    startReplicas(0);

    assertWriteSucceeds();
    startReplicas(2);
    assertThat(awaitAgreement().get("executed").asInt()).isPositive();
  }

  /**
   * The client gives up after 15 s, and by default a JVM caches a name's address for 30 s. So this
   * test fails unless the replicas shorten that cache.
   */
  @Test
  void aPeerIsFoundAtANewAddressUnderItsName() throws Exception {
    startCluster(Addressing.NAME);
    kill(2);
    kill(0);

    addressesByName.put(hostName(0), network.changeAddress(0));
    writeHostsFile();
    startReplicas(0);

    assertWriteSucceeds();
  }

  /** The name of a container that has stopped does not resolve until the container starts again. */
  @Test
  void aPeerIsFoundAfterItsNameWasUnknown() throws Exception {
    startCluster(Addressing.NAME);
    kill(2);
    kill(0);
    String address = addressesByName.remove(hostName(0));
    writeHostsFile();
    awaitOutput(1, "its host name is not known");

    addressesByName.put(hostName(0), address);
    writeHostsFile();
    startReplicas(0);

    assertWriteSucceeds();
  }

  /** Creates the cluster {@code c}, starts its replicas, and makes a first write. */
  private void startCluster(Addressing addressing) throws Exception {
    shell
        .replicaIds()
        .forEach(id -> addressesByName.put(hostName(id), NetworkNamespaces.address(id)));
    writeHostsFile();
    String hosts = switch (addressing) {
      case NAME ->
        shell.replicaIds().stream().map(SeparateHostsIT::hostName).collect(Collectors.joining(","));
      case IPV4 -> network.addresses();
      case IPV6 -> network.addIpv6();
    };
    shell
        .tagma("init", "c", "--protocol", "minbft", "--hosts", hosts, "--usig", "nonsecure")
        .ok();
    startReplicas(0, 1, 2);
    assertWriteSucceeds();
  }

  /**
   * Writes the current addresses to the file that the hosts have mounted as {@code /etc/hosts}. It
   * overwrites the file in place, because the mounts would not see a file that replaced it.
   */
  private void writeHostsFile() throws IOException {
    Files.write(
        folder.resolve("hosts"),
        addressesByName.entrySet().stream()
            .map(name -> name.getValue() + " " + name.getKey())
            .toList());
  }

  private void startReplicas(int... ids) throws Exception {
    for (int id : ids) {
      ProcessBuilder replica =
          shell.processBuilder(commandOnHost(network.host(id), "replica-" + id, "replica", "."));
      replicas.put(
          id,
          replica
              .redirectErrorStream(true)
              .redirectOutput(outputFile(id).toFile())
              .start());
    }
    for (int id : ids) {
      awaitOutput(id, "listens on");
    }
  }

  private void kill(int id) {
    replicas.get(id).destroyForcibly().onExit().join();
  }

  /** Increments a key, and asserts that the result counts every earlier write exactly once. */
  private void assertWriteSucceeds() {
    assertThat(asClient("kv", "-c", ".", "incr", "count")).isEqualTo(++writeCount + "\n");
  }

  @Override
  public List<JsonNode> status() {
    return parseReplicaStatuses(asClient("status", "-c", ".", "--json"));
  }

  /** Runs a {@code tagma} command in the client's namespace and folder, and returns its output. */
  private String asClient(String... arguments) {
    return shell.run(commandOnHost(network.hub(), "client", arguments)).ok();
  }

  /** Waits until a replica's output contains some text, and fails if the replica has exited. */
  private void awaitOutput(int id, String text) throws InterruptedException {
    Shell.await(() -> {
      try {
        boolean alive = replicas.get(id).isAlive();
        String output = Files.readString(outputFile(id));
        assertThat(alive).as(output).isTrue();
        return output.contains(text);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
  }

  private Path outputFile(int id) {
    return folder.resolve(id + ".log");
  }

  /**
   * Returns the command line that runs {@code tagma} in a host's network namespace, in the folder
   * of one replica or client. {@code ip netns exec} also gives the command a mount namespace, so no
   * other process sees its mounts.
   */
  private static String[] commandOnHost(String host, String folderName, String... arguments) {
    return Stream.concat(
            Stream.of(
                "ip",
                "netns",
                "exec",
                host,
                "sh",
                "-ec",
                ENTER_HOST_SCRIPT,
                "sh",
                "hosts",
                "c/" + folderName,
                Shell.TAGMA.toString()),
            Stream.of(arguments))
        .toArray(String[]::new);
  }

  private static String hostName(int id) {
    return "replica-" + id + ".test";
  }
}
