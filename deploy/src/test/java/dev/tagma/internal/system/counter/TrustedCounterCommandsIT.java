package dev.tagma.internal.system.counter;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.usig.daemon.CounterToken;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests trusted counters through the commands that an operator uses: {@code enrol}, {@code init},
 * {@code up} and {@code status}.
 */
@Tag("long")
class TrustedCounterCommandsIT extends ShellTestBase {
  private static final String NOBODY_UID = "65534";
  /** A user id that has no name in the user database. */
  private static final String NAMELESS_UID = "61002";

  @Test
  void aUsigCertificateLostInATpmResetStopsItsReplicaWithTheRemedyWhileTheOthersServe()
      throws Exception {
    try (InterceptableTpm tpm = new InterceptableTpm(shell, folder.resolve("tpm"))) {
      enrol(0, "--usig", "daemon");
      enrol(1, "--usig", "daemon");
      enrol(2, "--usig", "tpm2", "--tpm", tpm.socket.toString());
      shell.init("c", "--enrolments", "0.yaml,1.yaml,2.yaml");
      adoptCounters();
      shell.tagma("up", "c").ok();
      shell.kv("put", "k", "1").ok();
      awaitAgreement();
      assertThat(shell.tagma("status", "-c", "c/client").ok())
          .containsSubsequence(
              "daemon",
              "daemon",
              "tpm2",
              "replicas 0, 1: no protection against an intruder",
              "replica 2: no protection against an intruder");

      tpm.resetDuringEachCertification();
      shell.kv("put", "k", "2").ok();

      Shell.await(() -> !shell.isRunning(2));
      String[] remedy = {"is lost", "tagma admin replace-replica", "tagma enrol"};
      assertThat(replicaOutput(2)).contains(remedy).doesNotContain("\tat ");
      shell.tagma("replica", "c/replica-2").assertFailed(1, remedy);
      assertThat(shell.kv("incr", "k").ok()).isEqualTo("3\n");
    }
  }

  @Test
  void anEnrolmentHoldsNoSecretAndInitAcceptsOnlyValidAndDistinctEnrolments() throws IOException {
    for (int id : shell.replicaIds()) {
      enrol(id, "--usig", "daemon");
    }
    String text = Files.readString(folder.resolve("0.yaml"));
    byte[] keyFile = Files.readAllBytes(folder.resolve("host-0/daemon.key"));
    // Bytes 17 to 48 of daemon.key are the daemon's public key, and bytes 49 to 80 are its secret.
    assertThat(text)
        .contains(HexFormat.of().formatHex(keyFile, 17, 49))
        .doesNotContain(HexFormat.of().formatHex(keyFile, 49, 81))
        .doesNotContain(
            HexFormat.of().formatHex(CounterToken.read(folder.resolve("host-0/token"))));
    String otherKey = Files.readString(folder.resolve("1.yaml"))
        .lines()
        .filter(line -> line.startsWith("usig-key"))
        .findFirst()
        .orElseThrow();
    Files.writeString(folder.resolve("mixed.yaml"), text.replaceAll("usig-key.*", otherKey));

    shell.tagma("enrol", "host-0", "--usig", "daemon").assertFailed(2, "is never written over");
    initWithEnrolments("0.yaml,1.yaml").assertFailed(2, "3 replicas need as many enrolments");
    initWithEnrolments("0.yaml,1.yaml,1.yaml").assertFailed(2, "each replica needs its own");
    initWithEnrolments("0.yaml,mixed.yaml,2.yaml")
        .assertFailed(2, "mixed.yaml:", "the sample USIG certificate was not made by");
    assertThat(folder.resolve("c")).doesNotExist();
    assertThat(folder.resolve("host-0/daemon.key")).hasBinaryContent(keyFile);
  }

  @Test
  void withoutSwtpmTheMessageSaysHowToGetItAndNothingIsLeft() throws IOException {
    Path tools = Files.createDirectory(folder.resolve("bin"));
    shell
        .run("sh", "-c", "for t in dirname readlink uname tr; do ln -s $(command -v $t) bin; done")
        .ok();
    shell.export("PATH", tools.toString());

    shell
        .tagma("init", "c", "--protocol", "minbft", "--usig", "tpm12")
        .assertFailed(1, "apt-get install swtpm swtpm-tools");
    shell.tagma("enrol", "e", "--usig", "tpm2", "--tpm", "absent").assertFailed(1, "absent");

    assertThat(List.of("c", "e")).noneMatch(name -> Files.exists(folder.resolve(name)));
  }

  @Test
  void upRefusesABackEndThatDiffersFromTheConfiguration() {
    shell.init("c", "--usig", "daemon");

    shell
        .tagma("up", "c", "--usig", "tpm2")
        .assertFailed(2, "is daemon, not tpm2", "admin reconfigure");
    assertThat(folder.resolve("c/usig-0/usig.log")).doesNotExist();
  }

  @Test
  void countersWorkInAFolderWithALongPathAndAnOldCounterFileIsDetected() throws Exception {
    // The counters' sockets get longer paths than a Unix socket address can hold.
    String deep = "d".repeat(120);
    String client = deep + "/client";
    shell.init(deep, "--usig", "daemon");
    Path counter = folder.resolve(deep + "/usig-0/counter");
    byte[] fresh = Files.readAllBytes(counter);
    shell.tagma("up", deep, "--usig", "daemon").ok();
    shell.tagma("kv", "-c", client, "put", "k", "v").ok();

    assertThat(shell.tagma("down", deep).ok().lines()).hasSize(6);
    Files.write(counter, fresh);

    assertThat(shell.tagma("up", deep).err()).contains("replica-0 ended", "behind the log");
  }

  @Test
  void aPrimaryWhoseCounterIsDownIsReplacedReportsItAndVotesAgainOnceTheCounterIsBack()
      throws Exception {
    shell.init("c", "--usig", "daemon");
    shell.tagma("up", "c").ok();
    shell.kv("put", "k", "1").ok();

    shell.counterProcess(0).destroyForcibly();

    assertThat(shell.kv("incr", "k").ok()).isEqualTo("2\n");
    assertThat(shell.tagma("status", "-c", "c/client").ok())
        .contains("replica 0 cannot vote: it is waiting for its trusted counter");
    shell.tagma("up", "c").ok();
    shell.kill(2);
    assertThat(shell.kv("incr", "k").ok()).isEqualTo("3\n");
    assertThat(status().get(0).get("usigAway").asText()).isEqualTo("false");
  }

  @Test
  void aDaemonCountsAsProtectionOnlyIfItsReplicasUserCannotAccessItsFiles() throws Exception {
    shell.requireTool("setpriv", "util-linux");
    Assumptions.assumeTrue(
        Files.getAttribute(folder, "unix:uid").equals(0),
        "this test must be root, to be two users");
    shell.init("c", "--usig", "daemon", "--usig-form", "signature");
    shell
        .run("cp", "-r", Shell.TAGMA.getParent().getParent().toString(), "dist")
        .ok();
    shell.run("chmod", "a+rx", ".", "c", "c/usig-0").ok();
    shell.run("chown", "-R", NAMELESS_UID, "c/usig-0").ok();
    shell.run("chown", "-R", NOBODY_UID, "c/replica-0").ok();
    shell.run("chmod", "a+r", "c/usig-0/token").ok();
    Process replica = asUser(NOBODY_UID, "replica", "c/replica-0")
        .redirectError(folder.resolve("replica.log").toFile())
        .start();
    Process daemon = asUser(NAMELESS_UID, "usig", "c/usig-0").start();
    try {
      Shell.await(() -> !replica.isAlive() || status().get(0).get("up").asBoolean());
      shell.tagma("up", "c").ok();

      assertThat(status())
          .as(Files.readString(folder.resolve("replica.log")))
          .extracting(each -> each.get("usig").asText() + " " + each.get("usigProtects"))
          .containsExactly("daemon true", "daemon false", "daemon false");

      TrustedCounterFixture.killAndWait(daemon);
      shell.run("chown", "-R", "0", "c/usig-0").ok();
      shell.run("chown", NOBODY_UID, "c/usig-0/daemon.key").ok();
      shell.tagma("up", "c").ok();
      shell.kv("put", "k", "v").ok();
      Shell.await(() -> !status().get(0).get("usigProtects").asBoolean(true));
    } finally {
      TrustedCounterFixture.killAndWait(replica);
      TrustedCounterFixture.killAndWait(daemon);
    }
  }

  private ProcessBuilder asUser(String uid, String command, String folder) {
    return shell.processBuilder(
        "setpriv",
        "--reuid=" + uid,
        "--regid=" + uid,
        "--clear-groups",
        "dist/bin/tagma",
        command,
        folder);
  }

  private Shell.CommandResult initWithEnrolments(String enrolments) {
    return shell.tagma("init", "c", "--protocol", "minbft", "--enrolments", enrolments);
  }
}
