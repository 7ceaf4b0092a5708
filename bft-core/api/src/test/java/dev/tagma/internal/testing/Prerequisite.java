package dev.tagma.internal.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/** Checks that the machine has what a test needs, such as an installed program. */
public final class Prerequisite {
  private Prerequisite() {}

  /**
   * Skips the test, with {@code advice} as the reason, unless {@code met} is true. With
   * {@code CI=true} in the environment, the test fails instead of being skipped.
   */
  public static void assume(boolean met, String advice) {
    assertThat(met || !"true".equals(System.getenv("CI"))).as(advice).isTrue();
    Assumptions.assumeTrue(met, advice);
  }

  /**
   * Skips the test unless a program is on the PATH, and names the Debian package to install. With
   * {@code CI=true} in the environment, the test fails instead.
   */
  public static void assumeInstalled(String program, String debianPackage) {
    assume(
        Stream.of(System.getenv("PATH").split(":", -1))
            .anyMatch(folder -> Files.isExecutable(Path.of(folder, program))),
        "this test needs '" + program + "'; install the package " + debianPackage);
  }
}
