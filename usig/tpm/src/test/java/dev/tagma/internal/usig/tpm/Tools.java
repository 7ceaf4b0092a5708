package dev.tagma.internal.usig.tpm;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Assumptions;

/** The programs that these tests start. */
final class Tools {
  private Tools() {}

  /** Skips the test if the machine lacks a tool, or with CI=true fails it. */
  static void require(String tool, String debianPackage) {
    boolean found = Swtpm.find(tool).isPresent();
    String advice = "this test needs '" + tool + "'; install the package " + debianPackage;
    assertThat(found || !"true".equals(System.getenv("CI"))).as(advice).isTrue();
    Assumptions.assumeTrue(found, advice);
  }

  /** Waits until a process is ready, or has ended. */
  static void await(Process process, BooleanSupplier ready) {
    while (process.isAlive() && !ready.getAsBoolean()) {
      LockSupport.parkNanos(1_000_000);
    }
  }
}
