package dev.tagma.internal.system.distribution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests the distribution's systemd units with {@code systemd-analyze}, as they are when installed
 * together. No unit is started.
 */
@Tag("long")
class SystemdUnitsIT extends ShellTestBase {
  private static final Path HOME = Shell.TAGMA.getParent().getParent();

  /**
   * Copies all units into one folder, and changes their paths to programs on this machine, because
   * systemd reports a unit whose program does not exist.
   */
  @BeforeEach
  void install() {
    shell.requireTool("systemd-analyze", "systemd");
    shell.export("TAGMA", HOME.toString());
    shell.run("sh", "-ec", """
        mkdir units
        ln -s "$TAGMA" tagma
        cp -r tagma/systemd/system/* tagma/xen/*/*.service* tagma/xen/*/*.timer units
        sed -i "s|/opt/tagma|$PWD/tagma|g; s|/usr/bin/java|$JAVA_HOME/bin/java|; s|/sbin/modprobe|/bin/true|" units/*.service units/*/*.conf
        """).ok();
  }

  @Test
  void systemdFindsNoFaultInAnyUnit() throws IOException {
    try (Stream<Path> files = Files.list(folder.resolve("units"))) {
      List<String> units = files
          .map(Path::toString)
          .filter(name -> name.matches(".*\\.(service|timer)"))
          .toList();
      assertThat(units).hasSize(14);

      // A misspelt setting causes only a warning, so the output must be empty too.
      assertThat(shell.run(Stream.concat(Stream.of("systemd-analyze", "verify"), units.stream())
              .toArray(String[]::new)))
          .isEqualTo(new Shell.CommandResult(0, "", ""));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"replica", "redis", "nfs", "blocks", "nbd", "provider", "usig-daemon", "usig-tpm"})
  void eachServiceHasASecurityExposureOfAtMostTwoOutOfTen(String service) {
    Shell.CommandResult rating = analyseSecurity(service, "--threshold=20");

    assertThat(rating.status()).as(rating.out() + rating.err()).isZero();
  }

  @Test
  void theVchanServiceMayStillLoadXensKernelModules() {
    assertThat(analyseSecurity("vchan", "--json=short").ok())
        .contains("Service may load or read kernel modules");
  }

  @Test
  void onlyAFailureRestartsAReplica() {
    assertThat(shell
            .run("sh", "-c", "cat units/tagma-replica@.service units/tagma-.service.d/*")
            .ok()
            .lines()
            .filter(line -> line.matches("Restart(ForceExitStatus)?=.*")))
        .containsExactly("Restart=on-failure");
  }

  private Shell.CommandResult analyseSecurity(String service, String option) {
    return shell.run(
        "systemd-analyze",
        "security",
        "--offline=true",
        option,
        "units/tagma-" + service + "@.service");
  }
}
