package dev.tagma.internal.system.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests the commands that root runs on the folders of a replica's and a counter's users. */
@Tag("long")
class RootOnHostIT extends ShellTestBase {
  private static final String PREPARE = "tagma prepare /var/lib/tagma/main --replica 0 --host a";

  /** Lists the files that only root may touch, with their owners, permissions and contents. */
  private static final String LIST_ROOTS_FILES =
      "find /etc/private -printf '%p %u %m\n' | sort; cat /etc/private/file";

  @Test
  void linksInTheUsersFoldersLeadRootNowhereAndARepeatedCommandFinishesTheWork()
      throws IOException {
    try (IsolatedHost host = new IsolatedHost(shell, folder.resolve("host"), Optional.empty())) {
      host.run(PREPARE).assertFailed(2, "systemd-sysusers");
      host.installUnits();
      host.run("runuser -u tagma -- " + PREPARE).assertFailed(2, "as root");
      host.run(PREPARE + " --usig tpm2").assertFailed(2, "no TPM at /dev/tpm0");
      host.run("mkdir -m 700 /etc/private; echo confidential >/etc/private/file")
          .ok();
      String rootsFiles = host.run(LIST_ROOTS_FILES).ok();

      link(host, "tagma", "/var/lib/tagma/main/main.token", "/etc/private/file");
      host.run(PREPARE).assertFailed(1, "as the user tagma");
      host.run(
              "rm /var/lib/tagma/main/main.token; mv /var/lib/tagma-usig/main /var/lib/tagma-usig/aside")
          .ok();
      link(host, "tagma-usig", "/var/lib/tagma-usig/main", "/etc/private");
      host.run(PREPARE).assertFailed(2, "as the user tagma-usig", "permission is denied");
      host.run("rm /var/lib/tagma-usig/main; mv /var/lib/tagma-usig/aside /var/lib/tagma-usig/main")
          .ok();

      // This run also finds no systemd.
      Shell.CommandResult prepared =
          host.run("cp /bin/false systemctl; PATH=$PWD:$PATH; " + PREPARE);
      assertThat(prepared.err())
          .contains(
              "is not running", "runuser -u tagma-usig -- tagma usig /var/lib/tagma-usig/main");
      Files.writeString(host.file("r0.yaml"), prepared.ok());
      assertThat(host.run(PREPARE).ok()).isEqualTo(prepared.out());
      assertThat(host.run("ls -A /var/lib/tagma-usig /run/tagma-usig/main").ok())
          .containsOnlyOnce("socket")
          .doesNotContain("main.2", "partial");

      host.run("""
          for id in 1 2; do tagma prepare replica-$id --replica $id --host h$id >r$id.yaml; done
          tagma init c --protocol minbft --members r0.yaml,r1.yaml,r2.yaml
          jar=$JAVA_HOME/bin/jar; $jar cf any.jar r0.yaml
          """).ok();
      checkThatJoinHidesNothing(host);
      // The steps run under another group than the units, so that an intruder cannot attach to
      // them.
      assertThat(host.run("stat -c %g /var/lib/tagma/main/main.token").ok()).isEqualTo("65534\n");
      link(host, "tagma", "/var/lib/tagma/main/cluster.yaml", "/etc/private/file");
      link(host, "tagma", "/var/lib/tagma/main/epochs", "/etc/private");
      host.run("tagma join /var/lib/tagma/main c/cluster.yaml").ok();
      host.run("cp any.jar /etc/private.jar; chmod 600 /etc/private.jar").ok();
      link(host, "tagma", "/var/lib/tagma/main/new.jar", "/etc/private.jar");
      host.run("tagma stage-jar /var/lib/tagma/main /var/lib/tagma/main/new.jar")
          .assertFailed(1, "as the user tagma");
      link(host, "tagma-usig", "/var/lib/tagma-usig/new.jar", "/etc/private.jar");
      host.run("tagma stage-jar /var/lib/tagma/main /var/lib/tagma-usig/new.jar")
          .assertFailed(2, "a link of the user tagma-usig");
      host.run("mv /var/lib/tagma/main/next /var/lib/tagma/main/aside").ok();
      link(host, "tagma", "/var/lib/tagma/main/next", "/etc/private");
      host.run("tagma stage-jar /var/lib/tagma/main any.jar").assertFailed(1, "as the user tagma");

      assertThat(host.run(LIST_ROOTS_FILES).ok()).isEqualTo(rootsFiles);
      assertThat(host.run("grep -r confidential /var/lib || find /var/lib/tagma/main ! -user tagma")
              .ok())
          .isEmpty();
    }
  }

  /** Joins the replica to files that a dishonest founder has edited, and leaves it unjoined. */
  private static void checkThatJoinHidesNothing(IsolatedHost host) {
    host.run(
            "sed -E '/- id: 1/,/usig-key/s/(usig-key: \")../\\1/' c/cluster.yaml >bad-pin.yaml; tagma join /var/lib/tagma/main bad-pin.yaml")
        .assertFailed(2, "the usig-key of replica 1");
    assertThat(host.run("""
        sed -e 's/proposal-seconds: .*/proposal-seconds: 1/' -e 's/role: admin/&\\n    key-prefixes: [""]/' \\
          -e 's/role: read-write/role: admin/' c/cluster.yaml >edited.yaml
        tagma join /var/lib/tagma/main edited.yaml
        rm /var/lib/tagma/main/cluster.yaml
        """).ok())
        .contains("the key prefixes \"\" (all keys)", "within 1 s, which may be TOO SHORT");
  }

  private static void link(IsolatedHost host, String user, String link, String target) {
    host.run("runuser -u " + user + " -- ln -s " + target + " " + link).ok();
  }
}
