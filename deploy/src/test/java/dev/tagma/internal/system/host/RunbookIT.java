package dev.tagma.internal.system.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.system.fixture.AdderJar;
import dev.tagma.internal.system.fixture.NetworkNamespaces;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Tests the runbook by running its code blocks. Three operators each have a host and a workstation,
 * and exchange only public files. They found a cluster, upgrade its service, and move one replica's
 * trusted counter into a TPM.
 */
@Tag("long")
class RunbookIT extends ShellTestBase {
  private static final String RUNBOOK = "operating/runbook.md";
  private static final List<String> NAMES = List.of("alice", "bob", "carol");
  private static final List<String> HOST_NAMES =
      List.of("a.example.org", "b.example.org", "c.example.org");

  private record Operator(int id, String name, IsolatedHost host, IsolatedHost workstation) {}

  private final List<Operator> operators = new ArrayList<>();
  private final List<IsolatedHost> machines = new ArrayList<>();
  private NetworkNamespaces network;

  @BeforeEach
  void bootMachines() throws IOException {
    network = new NetworkNamespaces(shell);
    shell.requireToolsFor(UsigBackend.TPM2);
    network.create();
    for (int id : shell.replicaIds()) {
      String name = NAMES.get(id);
      operators.add(new Operator(
          id,
          name,
          boot(name + "-host", network.host(id)),
          boot(name + "-workstation", network.hub())));
      operators.get(id).host.installUnits();
    }
  }

  @AfterEach
  void stopMachines() throws IOException {
    for (IsolatedHost machine : machines) {
      machine.close();
    }
    network.close();
  }

  @Test
  @Timeout(value = 10, unit = TimeUnit.MINUTES)
  void threeOperatorsFoundAClusterUpgradeItsServiceAndMoveACounterIntoATpm() throws Exception {
    found(operators.get(0));
    assertThat(call(operators.get(1))).isEqualTo("1");

    upgradeService(operators.get(1), operators.get(2));
    assertThat(call(operators.get(0))).isEqualTo("11");

    switchCounter(operators.get(2), operators.get(0));
    // Without replica 0, no command is ordered unless the counter in the TPM certifies.
    operators.get(0).host.run("systemctl disable --now tagma-replica@main").ok();
    assertThat(call(operators.get(1))).isEqualTo("21");
  }

  private void found(Operator founder) throws Exception {
    ManualSection steps = new ManualSection(RUNBOOK, "Founding a cluster");
    String variables = steps.next();
    for (Operator operator : operators) {
      String own = variables
          .replace("I=0", "I=" + operator.id)
          .replace(HOST_NAMES.get(0), HOST_NAMES.get(operator.id))
          .replace(NAMES.get(0), operator.name);
      operator.host.set(own);
      operator.workstation.set(own);
    }
    runEverywhere(Operator::host, steps.next());
    runEverywhere(Operator::workstation, steps.next());
    for (Operator operator : operators) {
      send(operator.host.file("r" + operator.id + ".yaml"), founder.workstation);
      send(operator.workstation.file(operator.name + ".yaml"), founder.workstation);
    }
    Path jar = buildLedger(1, 1);
    send(jar, founder.workstation);
    founder.workstation.run(steps.next()).ok();
    for (IsolatedHost machine : machines) {
      send(founder.workstation.file("c/cluster.yaml"), machine);
      send(jar, machine);
    }
    List<String> summaries = new ArrayList<>(runEverywhere(Operator::host, steps.next()));
    summaries.addAll(runEverywhere(Operator::workstation, steps.next()));
    assertThat(summaries)
        .allSatisfy(
            summary -> assertThat(summary).contains("alice", "bob", "carol", "2 of 3 admins"));
    assertThat(summaries.stream()
            .map(summary -> find("(?m)^hash +(\\S+)$", summary))
            .distinct())
        .hasSize(1);
    runEverywhere(Operator::host, steps.next());

    awaitCounters("daemon", "daemon", "daemon");
    assertThat(founder.workstation.run(steps.last()).ok()).doesNotContain("no protection");
    for (Operator operator : operators) {
      assertThat(operator.host.run("""
          find /var/lib/tagma/main ! -user tagma
          find /var/lib/tagma-usig/main ! -user tagma-usig
          ! runuser -u tagma -- ls /var/lib/tagma-usig/main
          """).ok()).isEmpty();
      assertThat(operator.host.run("ss -Hltn 'sport = :7499'").ok()).contains("127.0.0.1");
    }
  }

  private void upgradeService(Operator proposer, Operator approver) throws IOException {
    ManualSection steps = new ManualSection(RUNBOOK, "Upgrading a service");
    Path jar = buildLedger(2, 10);
    for (IsolatedHost machine : machines) {
      send(jar, machine);
    }
    String hash = ServiceSpec.hashOf(jar).toString();
    assertThat(runEverywhere(Operator::host, steps.next()))
        .allMatch(output -> output.contains(hash));
    assertThat(approve(approver, proposer.workstation.run(steps.last()))).contains(hash);
  }

  private void switchCounter(Operator operator, Operator approver) throws Exception {
    ManualSection steps = new ManualSection(RUNBOOK, "Switching a counter");
    operator.host.run("""
        install -d -o tagma-usig /run/chip
        cd /run/chip
        runuser -u tagma-usig -- swtpm socket --daemon --tpm2 --tpmstate dir=/run/chip \\
          --server type=unixio,path=/run/chip/socket --flags not-need-init,startup-clear
        ln -s /run/chip/socket /dev/tpm0
        """).ok();
    operator
        .host
        .run("sed -i 's/backend: .*/" + find("(backend: .*)", steps.next())
            + "/' /var/lib/tagma/main/replica.yaml")
        .ok();
    operator.host.run(steps.next()).ok();
    Path publicFile = operator.host.file("counter-" + operator.id + ".yaml");
    send(publicFile, operator.workstation);
    Shell.CommandResult proposed = operator.workstation.run(steps.next());
    awaitCounters("daemon", "daemon", "daemon");

    assertThat(approve(approver, proposed)).contains("tpm2");
    awaitCounters("daemon", "daemon", "tpm2");
    operator.host.run(steps.last()).ok();
    assertThat(operator.host.run("ls /run/tagma-usig").ok()).isEqualTo("main.2\n");
  }

  /** Has an operator approve the proposal that a command has made, and returns what that shows. */
  private static String approve(Operator approver, Shell.CommandResult proposed)
      throws IOException {
    assertThat(proposed.status()).as(proposed.err()).isEqualTo(3);
    approver.workstation.set("ID=" + find("Proposal ([0-9a-f]{64})", proposed.out()));
    return approver
        .workstation
        .run(new ManualSection(RUNBOOK, "Approving a change").last())
        .ok();
  }

  /** Waits until all replicas are up, and report these back ends. */
  private void awaitCounters(String... backends) throws InterruptedException {
    Shell.await(() -> {
      String json =
          operators.get(0).workstation.run("tagma status -c ./$NAME --json").out();
      return !json.isEmpty()
          && parseReplicaStatuses(json).stream()
              .map(
                  replica -> replica.get("up").asBoolean() ? replica.get("usig").asText() : "down")
              .toList()
              .equals(List.of(backends));
    });
  }

  private static String call(Operator operator) {
    return operator
        .workstation
        .run(Stream.of(Shell.javaCommand(ServiceCaller.class, operator.name))
            .map(word -> "'" + word + "'")
            .collect(Collectors.joining(" ")))
        .ok();
  }

  private List<String> runEverywhere(Function<Operator, IsolatedHost> machine, String commands) {
    return operators.stream()
        .map(operator -> machine.apply(operator).run(commands).ok())
        .toList();
  }

  /** Copies a file to a machine, and checks that it holds no key or token. */
  private static void send(Path file, IsolatedHost to) throws IOException {
    assertThat(file)
        .content(StandardCharsets.ISO_8859_1)
        .doesNotContain("PRIVATE", "token", "secret");
    Files.write(to.file(file.getFileName().toString()), Files.readAllBytes(file));
  }

  private static String find(String pattern, String text) {
    assertThat(text).containsPattern(pattern);
    return Pattern.compile(pattern)
        .matcher(text)
        .results()
        .findFirst()
        .orElseThrow()
        .group(1);
  }

  private IsolatedHost boot(String name, String networkNamespace) throws IOException {
    IsolatedHost machine =
        new IsolatedHost(shell, folder.resolve(name), Optional.of(networkNamespace));
    machines.add(machine);
    for (int id : shell.replicaIds()) {
      machine
          .run("echo " + NetworkNamespaces.address(id) + " " + HOST_NAMES.get(id) + " >>/etc/hosts")
          .ok();
    }
    return machine;
  }

  /** Builds a version of a service whose every command adds {@code step} to a stored sum. */
  private Path buildLedger(int version, int step) throws IOException {
    return AdderJar.build(shell, folder.resolve("ledger-" + version + ".jar"), "Ledger", step);
  }
}
