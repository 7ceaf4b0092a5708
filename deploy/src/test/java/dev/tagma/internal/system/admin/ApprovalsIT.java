package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.Bytes;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ProposalClient;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests a real cluster of three admins, of which two must approve: with the stock commands, and
 * with messages that skip the commands' own checks.
 */
@Tag("long")
class ApprovalsIT extends ShellTestBase {
  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(60);

  @BeforeEach
  void foundCluster() throws IOException {
    List<String> admins = List.of("ann", "bo", "eve");
    List<String> files = new ArrayList<>();
    for (String admin : admins) {
      files.add(keygen(admin, "--client", admin));
    }
    shell.init("c", "--admins", String.join(",", files));
    for (String admin : admins) {
      Files.copy(folder.resolve("c/cluster.yaml"), folder.resolve(admin + "/cluster.yaml"));
    }
    shell.tagma("up", "c").ok();
  }

  @Test
  void aChangeTakesTwoAdminsAndTheHistoryNamesThem() throws Exception {
    Shell.CommandResult lower = admin("eve", "reconfigure", "--approvals", "1");
    assertThat(lower.out())
        .contains("1 of 2 approvals (eve)", "from 2 of 3 admins (ann, bo, eve) to 1 of 3 admins");
    String takeover = proposalId(lower);
    admin("eve", "approve", takeover).assertFailed(1, "has already approved");
    try (AdminClient eve = connect("eve")) {
      ConfigBuilder builder = new ConfigBuilder(eve.pollStatuses().cluster());
      builder.removeClient(new ClientId("ann"));
      assertThat(eve.order(new AdminCommand.Reconfigure(builder.buildChange(), 1_000_000)))
          .isEqualTo(new CallOutcome.NotExecuted(
              "a change needs the approval of 2 admins", List.of(), true));
    }
    String sameAddress = proposeSameAddress();
    admin("bo", "approve", sameAddress)
        .assertFailed(1, "could not follow", "an earlier entry has the same value");
    assertThat(admin("eve", "reject", sameAddress).ok()).contains("is closed");
    assertThat(admin("bo", "reject", takeover).ok()).contains("is rejected by bo", "stays open");

    String add = proposalId(admin("ann", "add-client", "app"));
    JsonNode open =
        new ObjectMapper().readTree(admin("bo", "proposals", "--json").ok());
    assertThat(open.findValuesAsText("id")).containsExactly(takeover, add);
    assertThat(open.get(1).get("effects").get(0).asText())
        .startsWith("adds client 'app' with the role read-write");
    admin("bo", "approve", add.substring(0, 16)).assertFailed(2, "64 hexadecimal digits");
    assertThat(admin("bo", "approve", add).ok()).contains("Epoch 1 has begun");
    assertThat(increment("app")).isEqualTo(1);

    admin("ann", "approve", takeover).assertFailed(1, "no open proposal has this id");
    admin("eve", "approve", add).assertFailed(1, "no open proposal has this id");
    assertThat(admin("eve", "history").ok())
        .contains(
            "Epoch 0: founded",
            "Epoch 1: proposed by ann, approved by ann, bo at 20",
            add,
            "  - adds client 'app'");
    Shell.await(() -> replicaOutput(0).contains("epoch 1: proposed by ann, approved by ann, bo"));

    admin("bo", "approve", proposalId(admin("eve", "reconfigure", "--approvals", "1")))
        .ok();
    assertThat(admin("eve", "revoke-client", "app").ok()).contains("Epoch 3 has begun");
  }

  @Test
  void aBackupTakesTwoAdminsOrTheRoleBackup() throws Exception {
    Files.copy(folder.resolve("c/cluster.yaml"), folder.resolve("founding.yaml"));
    shell.tagma("kv", "-c", "ann", "put", "k", "secret").ok();
    String backup = proposalId(shell.tagma("backup", "one.bak", "-c", "eve"));
    assertThat(proposalId(shell.tagma("backup", "one.bak", "-c", "eve"))).isEqualTo(backup);
    assertThat(folder.resolve("one.bak")).doesNotExist();
    assertThat(folder).isDirectoryNotContaining("glob:**/.tagma-backup-*");

    admin("bo", "approve", proposalId(admin("ann", "add-client", "timer", "--role", "backup")))
        .ok();
    assertThat(shell.tagma("backup", "timer.bak", "-c", "timer").ok()).contains("state root");
    assertThat(shell.tagma("kv", "-c", "timer", "get", "k").err())
        .contains("may only take backups");
    assertThat(shell.tagma("kv", "-c", "timer", "put", "k", "v").err())
        .contains("may only take backups");
    // By now the timer's folder has only epoch 1, so the earlier epoch comes from the replicas.
    shell.tagma("backup", "later.bak", "-c", "timer").ok();
    shell.tagma("backup", "--verify", "later.bak", "--cluster", "founding.yaml").ok();
    assertThat(fetchConfiguration("timer")).isNotEmpty();
    assertThat(fetchConfiguration("eve")).isEmpty();

    admin("bo", "approve", proposalId(shell.tagma("backup", "one.bak", "-c", "eve")))
        .ok();
    shell.tagma("backup", "one.bak", "-c", "eve").ok();
    shell.tagma("backup", "--verify", "one.bak").ok();
    proposalId(shell.tagma("backup", "two.bak", "-c", "eve"));
    assertThat(fetchConfiguration("ann")).isEmpty();
  }

  @Test
  void aRecoveryTakesTwoAdminsAndOtherProposalsOutlastIt() throws Exception {
    try (AdminClient eve = connect("eve")) {
      eve.pollStatuses();
      ReplicaId replica = new ReplicaId(2);
      assertThat(eve.poller()
              .ask(
                  new AdminMessage.AskRecoveryGrant(replica).encode(),
                  in -> AdminMessage.readIf(in, AdminMessage.RecoveryGrant.class),
                  any -> true,
                  ANSWER_TIMEOUT)
              .answers())
          .hasSize(3)
          .allMatch(grant -> grant.signature().isEmpty());
    }
    String add = proposalId(admin("ann", "add-client", "app"));
    String recover = proposalId(admin("eve", "recover", "2"));
    assertThat(admin("bo", "approve", recover).ok())
        .contains("restarts replica 2", "replica 2 has recovered");

    assertThat(admin("bo", "approve", add).ok()).contains("Epoch 2 has begun");
    assertThat(admin("ann", "history").ok())
        .contains("Epoch 1: fresh keys asked for by replica 2, approved by replica ");
    proposalId(admin("eve", "recover", "2"));
  }

  /** Proposes a change under which no process could read its cluster.yaml, and returns its id. */
  private String proposeSameAddress() throws InterruptedException {
    try (AdminClient eve = connect("eve")) {
      ClusterConfig old = eve.pollStatuses().cluster();
      ConfigBuilder builder = new ConfigBuilder(old);
      ClusterConfig.Member moved = old.members().get(2);
      builder.setMember(moved.id(), old.members().get(1).address(), moved.keys());
      ConfigChange change = ConfigChange.between(old, builder.build());
      return new ProposalClient(eve)
          .propose(ProposedAction.Change.of(old, change, List.of(), false, OptionalLong.empty()))
          .id()
          .toString();
    }
  }

  private Shell.CommandResult admin(String name, String... arguments) {
    return shell.tagma(
        Stream.concat(Stream.of("admin", "-c", name), Stream.of(arguments)).toArray(String[]::new));
  }

  private AdminClient connect(String name) {
    return new AdminClient(ClientFolder.read(folder.resolve(name)));
  }

  /** Asserts that a command has recorded a proposal, and returns the id that it has printed. */
  private static String proposalId(Shell.CommandResult result) {
    assertThat(result.status()).as(result.err()).isEqualTo(ExitStatus.APPROVAL_PENDING);
    assertThat(result.out()).containsPattern("^Proposal [0-9a-f]{64} ");
    return result.out().substring(9, 9 + 64);
  }

  /**
   * Asks each replica, without any admin command, for one entry of each of its stored checkpoints.
   * Returns the values that the client is given.
   */
  private List<Bytes> fetchConfiguration(String client) throws InterruptedException {
    List<Bytes> values = new ArrayList<>();
    try (AdminClient admin = connect(client)) {
      for (ReplicaId replica : admin.pollStatusesForBackup().cluster().replicas()) {
        for (AdminMessage.StoredCheckpoints.SignedCheckpoint stored : ask(
                admin,
                replica,
                new AdminMessage.AskCheckpoints(),
                AdminMessage.StoredCheckpoints.class)
            .checkpoints()) {
          AdminMessage question = new AdminMessage.AskState(new PeerMessage.WantState(
              1, stored.checkpoint().root(), List.of(SystemKeys.CONFIGURATION)));
          values.addAll(ask(admin, replica, question, AdminMessage.StatePieces.class)
              .part()
              .values());
        }
      }
    }
    return values;
  }

  private static <T extends AdminMessage> T ask(
      AdminClient admin, ReplicaId replica, AdminMessage question, Class<T> answer)
      throws InterruptedException {
    return admin
        .poller()
        .ask(replica, question.encode(), in -> AdminMessage.readIf(in, answer), ANSWER_TIMEOUT)
        .orElseThrow();
  }
}
