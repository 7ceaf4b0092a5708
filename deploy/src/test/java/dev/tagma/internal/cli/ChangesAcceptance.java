package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.Budget;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Each kind of change, on a cluster of real processes that holds data. */
class ChangesAcceptance extends ShellTestBase {
  private long count;

  private void start(String... options) {
    shell.init("c", options);
    shell.tagma("up", "c").ok();
    write();
  }

  private void write() {
    assertThat(increment("c/client")).isEqualTo(++count);
  }

  @Test
  void fGrowsAndShrinksAndThoseLeftOutRetire() throws Exception {
    start();

    shell.admin("reconfigure", "--f", "2").ok();
    shell.tagma("up", "c").ok();
    shell.kill(0);
    shell.kill(1);
    write();
    shell.tagma("up", "c").ok();

    shell.admin("reconfigure", "--f", "1", "--protocol", "minzyzzyva").ok();
    write();
    Shell.await(() -> !shell.isRunning(3) && !shell.isRunning(4));
    assertThat(log(4)).contains("has retired");
    assertThat(shell.tagma("up", "c").ok().lines()).hasSize(3);

    shell.admin("reconfigure", "--protocol", "zyzzyva5", "--witnesses", "2").ok();
    shell.tagma("up", "c").ok();
    write();
    assertThat(status())
        .extracting(replica -> replica.get("witness").asBoolean())
        .containsExactly(false, false, false, false, true, true);

    shell.admin("reconfigure", "--protocol", "pbft", "--witnesses", "1").ok();
    write();

    shell.admin("reconfigure", "--protocol", "minbft", "--usig", "daemon").ok();
    shell.kill(0);
    write();
  }

  @Test
  void aReplicaThatWasDownFollowsSeveralEpochsWithItsCounterAndNewKeys() throws Exception {
    start("--usig", "daemon");
    String oldKey = Files.readString(folder.resolve("c/replica-2/keys/signing.key"));
    shell.kill(2);

    assertThat(shell.admin("rotate-keys").err()).contains("replica 2 did not answer");
    write();
    shell.admin("add-client", "second").ok();
    shell.tagma("up", "c").ok();
    shell.kill(0);

    write();
    assertThat(folder.resolve("c/replica-2/keys/signing.key")).content().isNotEqualTo(oldKey);
  }

  @Test
  void aBackEndInAReplicasFileIsWarnedOfUntilReconfigureTakesIt() throws Exception {
    start();
    edit("c/replica-1/replica.yaml", "backend: nonsecure", "backend: daemon");
    assertThat(shell.tagma("up", "c").err())
        .contains("asks for a daemon counter", "admin reconfigure");

    shell.admin("reconfigure").ok();
    shell.kill(0);
    write();

    assertThat(status())
        .extracting(replica -> replica.get("usig").asText())
        .containsExactly("nonsecure", "daemon", "nonsecure");
    assertThat(shell.tagma("up", "c").err()).isEmpty();
    assertThat(shell.admin("reconfigure").ok()).contains("Nothing is to change");
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "MINZYZZYVA"})
  void aReplicaThatHasLostItsDataVotesAgainOnceItIsReplaced(ProtocolKind protocol)
      throws Exception {
    shell.use(protocol, UsigBackend.DAEMON);
    start();
    shell.kill(1);
    Folders.delete(folder.resolve("c/replica-1/data"));
    shell.tagma("replica", "c/replica-1").failed(1, "replace-replica");
    if (protocol == ProtocolKind.MINBFT) {
      // It waits with other keys than those that it will be given.
      keygen("c/replica-1");
      shell.tagma("up", "c").ok();
    } else {
      Files.writeString(folder.resolve("c/replica-1/keys/signing.key"), "");
      assertThat(shell.admin("add-client", "second").err()).contains("c/replica-1 is passed over");
    }

    String said = shell.admin("replace-replica", "1").ok();
    if (protocol == ProtocolKind.MINZYZZYVA) {
      assertThat(said).containsPattern("usig-1 is no longer used");
    }
    shell.tagma("up", "c").ok();
    shell.kill(0);

    write();
  }

  @Test
  void aProtocolWithoutStreamsHasCountersOfItsOwnUntilOneWithStreamsRenewsThem() throws Exception {
    shell.use(ProtocolKind.ZYZZYVA, UsigBackend.NONSECURE);
    start();
    assertThat(current().usigForm()).isEqualTo(UsigForm.SIGNATURE);

    shell.kill(1);
    Folders.delete(folder.resolve("c/replica-1"));
    Cluster before = current();
    shell.admin("replace-replica", "1", "--usig", "daemon").ok();
    shell.tagma("down", "c").ok();
    assertThat(shell.tagma("up", "c").ok()).contains("usig-1");
    assertThat(before.replicas())
        .extracting(replica -> current().hasSameCounter(replica, before))
        .containsExactly(true, false, true, true);
    assertThat(shell.admin("add-client", "second").ok()).doesNotContain("no longer used");
    assertThat(status())
        .extracting(replica -> replica.get("usig").asText())
        .containsExactly("nonsecure", "daemon", "nonsecure", "nonsecure");

    assertThat(shell.admin("reconfigure", "--protocol", "minbft").ok())
        .contains("usig-1", "no longer used");
    assertThat(current().replicas())
        .noneMatch(replica -> current().hasSameCounter(replica, before));
    shell.kill(0);
    write();
  }

  private Cluster current() {
    return ClusterFile.read(folder.resolve("c"));
  }

  @Test
  void anotherJarRunsOnTheSameState() throws Exception {
    shell.init("c", "--service", "Adder", "--service-jar", adder(1));
    shell.tagma("up", "c").ok();
    try (TagmaClient client = TagmaClient.connect(folder.resolve("c/client"))) {
      assertThat(client.submit(Bytes.EMPTY).join().toUtf8()).isEqualTo("1");

      shell
          .admin("reconfigure", "--service", "Absent")
          .failed(1, "nothing has changed", "could not follow", "Absent");
      shell
          .admin("reconfigure", "--service-jar", adder(10), "--protocol", "zyzzyva")
          .ok();
      shell.tagma("up", "c").ok();
      shell.kill(1);
      assertThat(client.submit(Bytes.EMPTY).join().toUtf8()).isEqualTo("11");
    }

    shell.tagma("backup", "b", "-c", "c/admin").ok();
    shell.tagma("restore", "b", "d").failed(2, "--service-jar");
    assertThat(folder.resolve("c/replica-0/service.jar"))
        .hasSameBinaryContentAs(folder.resolve("10.jar"));
  }

  @Test
  void aChangeThatCannotBeMadeLeavesNothingBehind() throws Exception {
    start();

    shell.admin("reconfigure", "--f", "2", "--usig", "xen").failed(2, "tagma keygen --counter");
    shell.admin("reconfigure", "--witnesses", "1").failed(2, "can have no witnesses");
    shell.admin("replace-replica", "3").failed(2, "from 0 to 2");
    shell.admin("add-client", "client", "--out", "twin").failed(2, "already");
    shell.admin("add-client", "../x").failed(2, "a name has");
    shell.admin("revoke-client", "nobody").failed(2, "has no client 'nobody'");
    shell
        .admin("rotate-keys", "--members", keygen("stranger", "--replica", "1"))
        .failed(1, "replica 1 could not follow");
    shell.kill(1);
    shell.kill(2);
    shell.admin("rotate-keys").failed(1, "needs 2 running replicas");

    assertThat(shell.run("sh", "-c", "ls c; find c -path '*/next/*'").ok().lines())
        .containsExactly("admin", "client", "cluster.yaml", "replica-0", "replica-1", "replica-2");
    assertThat(ClusterFile.read(folder.resolve("c")).epoch()).isZero();
  }

  @Test
  void aReplicaThatHangsIsReplacedByTheOthers() {
    start("--usig-form", "signature");
    shell.signal(0, "STOP");
    try {
      shell.admin("replace-replica", "0").ok();
      write();
    } finally {
      shell.signal(0, "CONT");
    }

    shell.kill(1);
    write();
  }

  @Test
  void thePrimaryStepsDown() {
    start();

    assertThat(shell.admin("step-down").ok()).contains("replica 1");

    write();
    assertThat(awaitAgreement().get("view").asInt()).isEqualTo(1);
  }

  @Test
  void thePrimaryKeepsTheLeadThroughAChangeUnlessItIsReplaced() {
    start("--usig-form", "signature");
    shell.admin("step-down").ok();
    assertThat(shell.admin("reconfigure").ok()).contains("Nothing is to change");

    shell.admin("add-client", "second").ok();
    assertThat(ClusterFile.read(folder.resolve("c")).firstPrimary()).isEqualTo(new ReplicaId(1));

    shell.kill(1);
    shell.admin("replace-replica", "1").ok();
    assertThat(ClusterFile.read(folder.resolve("c")).firstPrimary()).isEqualTo(new ReplicaId(2));
    write();
  }

  @Test
  void aBudgetChangesInThePartsThatAreGivenAndWithinItsLimits() {
    start();
    assertThat(shell.admin("upgrade").ok()).contains("Nothing is to upgrade");

    shell.admin("reconfigure", "--call-steps", "200000", "--call-millis", "900").ok();
    shell
        .admin(
            "reconfigure",
            "--call-depth",
            "300",
            "--call-allocated-bytes",
            "4000000",
            "--call-read-bytes",
            "5000000")
        .ok();

    assertThat(shell.admin("reconfigure", "--call-depth", "1").err())
        .contains("call-depth must be from 100");
    assertThat(ClusterFile.read(folder.resolve("c")).rules().budget())
        .isEqualTo(new Budget(200_000, 300, 4_000_000, 5_000_000, 900));
    write();
  }

  /** Builds a service that adds a number to its sum, and returns its jar. */
  private String adder(int step) throws IOException {
    Files.writeString(folder.resolve("Adder.java"), """
        import dev.tagma.*;
        public class Adder implements Service {
          public Bytes execute(Bytes command, Transaction tx) {
            tx.put(command, Bytes.utf8("" + (Long.parseLong(query(command, tx).toUtf8()) + %s)));
            return query(command, tx);
          }
          public Bytes query(Bytes query, State state) {
            return state.get(query).orElse(Bytes.utf8("0"));
          }
        }
        """.formatted(step));
    shell
        .run("javac", "-cp", Shell.TAGMA.resolveSibling("../lib") + "/*", "-d", "out", "Adder.java")
        .ok();
    shell.run("jar", "cf", step + ".jar", "-C", "out", ".").ok();
    return step + ".jar";
  }
}
