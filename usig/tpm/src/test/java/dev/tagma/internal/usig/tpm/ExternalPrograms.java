package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.testing.Prerequisite;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Helpers for the external programs that these tests start, such as swtpm and socat. */
final class ExternalPrograms {
  private ExternalPrograms() {}

  /** Skips the test if a program is not on the PATH. With CI=true, fails the test instead. */
  static void require(String tool, String debianPackage) {
    Prerequisite.assume(
        Swtpm.findOnPath(tool).isPresent(),
        "this test needs '" + tool + "'; install the package " + debianPackage);
  }

  /** Waits until a process is ready, or has ended. */
  static void await(Process process, BooleanSupplier ready) {
    while (process.isAlive() && !ready.getAsBoolean()) {
      LockSupport.parkNanos(1_000_000);
    }
  }
}
