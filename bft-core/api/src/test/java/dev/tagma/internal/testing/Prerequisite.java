package dev.tagma.internal.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/** What a test needs of the machine. */
public final class Prerequisite {
  private Prerequisite() {}

  /** Skips the test with some advice if a need is not met, or with CI=true fails it. */
  public static void assume(boolean met, String advice) {
    assertThat(met || !"true".equals(System.getenv("CI"))).as(advice).isTrue();
    Assumptions.assumeTrue(met, advice);
  }

  /** Does so unless a program is on the PATH. */
  public static void tool(String program, String debianPackage) {
    assume(
        Stream.of(System.getenv("PATH").split(":", -1))
            .anyMatch(folder -> Files.isExecutable(Path.of(folder, program))),
        "this test needs '" + program + "'; install the package " + debianPackage);
  }
}
