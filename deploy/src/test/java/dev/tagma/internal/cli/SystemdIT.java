package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Has systemd read the units, as they are when installed together. It starts none. */
class SystemdIT extends ShellTestBase {
  private static final Path HOME = Shell.TAGMA.getParent().getParent();

  /** Units may name only programs that exist. */
  @BeforeEach
  void install() {
    shell.require("systemd-analyze", "systemd");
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

      // A misspelt setting is only a warning.
      assertThat(shell.run(Stream.concat(Stream.of("systemd-analyze", "verify"), units.stream())
              .toArray(String[]::new)))
          .isEqualTo(new Shell.Ran(0, "", ""));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"replica", "redis", "nfs", "blocks", "nbd", "provider", "usig-daemon", "usig-tpm"})
  void theExposureIsAtMostTwoOfTen(String service) {
    Shell.Ran rated = rate(service, "--threshold=20");

    assertThat(rated.status()).as(rated.out() + rated.err()).isZero();
  }

  @Test
  void theVchanMayStillLoadXensModules() {
    assertThat(rate("vchan", "--json=short").ok())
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

  private Shell.Ran rate(String service, String option) {
    return shell.run(
        "systemd-analyze",
        "security",
        "--offline=true",
        option,
        "units/tagma-" + service + "@.service");
  }
}
