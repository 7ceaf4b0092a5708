package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.usig.daemon.Token;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;

/** Trusted counters as an operator meets them. */
class CounterCommandsAcceptance extends ShellTestBase {
  private static final String NOBODY = "65534";
  private static final String NAMELESS = "61002";

  @Test
  void aUiThatIsLostInAResetStopsItsReplicaWithTheRemedyAndTheOthersServe() throws Exception {
    try (TappedTpm tpm = new TappedTpm(shell, folder.resolve("tpm"))) {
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

      tpm.resetDuringEachUi();
      shell.kv("put", "k", "2").ok();

      Shell.await(() -> !shell.isRunning(2));
      String[] remedy = {"is lost", "tagma admin replace-replica", "tagma enrol"};
      assertThat(log(2)).contains(remedy).doesNotContain("\tat ");
      shell.tagma("replica", "c/replica-2").failed(1, remedy);
      assertThat(shell.kv("incr", "k").ok()).isEqualTo("3\n");
    }
  }

  @Test
  void anEnrolmentIsPublicAndInitTakesOnlyOnesThatProveThemselves() throws IOException {
    for (int id : shell.ids()) {
      enrol(id, "--usig", "daemon");
    }
    String text = Files.readString(folder.resolve("0.yaml"));
    byte[] keyFile = Files.readAllBytes(folder.resolve("host-0/daemon.key"));
    assertThat(text)
        .contains(HexFormat.of().formatHex(keyFile, 17, 49))
        .doesNotContain(HexFormat.of().formatHex(keyFile, 49, 81))
        .doesNotContain(HexFormat.of().formatHex(Token.read(folder.resolve("host-0/token"))));
    String otherKey = Files.readString(folder.resolve("1.yaml"))
        .lines()
        .filter(line -> line.startsWith("usig-key"))
        .findFirst()
        .orElseThrow();
    Files.writeString(folder.resolve("mixed.yaml"), text.replaceAll("usig-key.*", otherKey));

    shell.tagma("enrol", "host-0", "--usig", "daemon").failed(2, "is never written over");
    init("0.yaml,1.yaml").failed(2, "3 replicas need as many enrolments");
    init("0.yaml,1.yaml,1.yaml").failed(2, "each replica needs its own");
    init("0.yaml,mixed.yaml,2.yaml").failed(2, "mixed.yaml:", "the sample UI was not made by");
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
        .failed(1, "apt-get install swtpm swtpm-tools");
    shell.tagma("enrol", "e", "--usig", "tpm2", "--tpm", "absent").failed(1, "absent");

    assertThat(List.of("c", "e")).noneMatch(name -> Files.exists(folder.resolve(name)));
  }

  @Test
  void upRefusesToBeToldOfAnotherBackEnd() {
    shell.init("c", "--usig", "daemon");

    shell.tagma("up", "c", "--usig", "tpm2").failed(2, "is daemon, not tpm2", "admin reconfigure");
    assertThat(folder.resolve("c/usig-0/usig.log")).doesNotExist();
  }

  @Test
  void countersInADeepFolderServeAndStopAndOneThatIsPutBackIsNoticed() throws Exception {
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
  void aPrimaryWithoutItsCounterIsReplacedSaysSoAndVotesAgainWhenThatIsBack() throws Exception {
    shell.init("c", "--usig", "daemon");
    shell.tagma("up", "c").ok();
    shell.kv("put", "k", "1").ok();

    shell.counter(0).destroyForcibly();

    assertThat(shell.kv("incr", "k").ok()).isEqualTo("2\n");
    assertThat(shell.tagma("status", "-c", "c/client").ok())
        .contains("replica 0 cannot vote: it is waiting for its trusted counter");
    shell.tagma("up", "c").ok();
    shell.kill(2);
    assertThat(shell.kv("incr", "k").ok()).isEqualTo("3\n");
    assertThat(status().get(0).get("usigAway").asText()).isEqualTo("false");
  }

  @Test
  void onlyADaemonThatItsReplicaCannotTouchCountsAsProtection() throws Exception {
    shell.require("setpriv", "util-linux");
    Assumptions.assumeTrue(
        Files.getAttribute(folder, "unix:uid").equals(0),
        "this test must be root, to be two users");
    shell.init("c", "--usig", "daemon", "--usig-form", "signature");
    shell
        .run("cp", "-r", Shell.TAGMA.getParent().getParent().toString(), "dist")
        .ok();
    shell.run("chmod", "a+rx", ".", "c", "c/usig-0").ok();
    shell.run("chown", "-R", NAMELESS, "c/usig-0").ok();
    shell.run("chown", "-R", NOBODY, "c/replica-0").ok();
    shell.run("chmod", "a+r", "c/usig-0/token").ok();
    Process replica = asUser(NOBODY, "replica", "c/replica-0")
        .redirectError(folder.resolve("replica.log").toFile())
        .start();
    Process daemon = asUser(NAMELESS, "usig", "c/usig-0").start();
    try {
      Shell.await(() -> !replica.isAlive() || status().get(0).get("up").asBoolean());
      shell.tagma("up", "c").ok();

      assertThat(status())
          .as(Files.readString(folder.resolve("replica.log")))
          .extracting(each -> each.get("usig").asText() + " " + each.get("usigProtects"))
          .containsExactly("daemon true", "daemon false", "daemon false");

      CounterRig.kill(daemon);
      shell.run("chown", "-R", "0", "c/usig-0").ok();
      shell.run("chown", NOBODY, "c/usig-0/daemon.key").ok();
      shell.tagma("up", "c").ok();
      shell.kv("put", "k", "v").ok();
      Shell.await(() -> !status().get(0).get("usigProtects").asBoolean(true));
    } finally {
      CounterRig.kill(replica);
      CounterRig.kill(daemon);
    }
  }

  private ProcessBuilder asUser(String id, String command, String folder) {
    return shell.builder(
        "setpriv",
        "--reuid=" + id,
        "--regid=" + id,
        "--clear-groups",
        "dist/bin/tagma",
        command,
        folder);
  }

  private Shell.Ran init(String enrolments) {
    return shell.tagma("init", "c", "--protocol", "minbft", "--enrolments", enrolments);
  }
}
