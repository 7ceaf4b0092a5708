package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.testing.Prerequisite;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** The programs that these tests start. */
final class Tools {
  private Tools() {}

  /** Skips the test if the machine lacks a tool, or with CI=true fails it. */
  static void require(String tool, String debianPackage) {
    Prerequisite.assume(
        Swtpm.find(tool).isPresent(),
        "this test needs '" + tool + "'; install the package " + debianPackage);
  }

  /** Waits until a process is ready, or has ended. */
  static void await(Process process, BooleanSupplier ready) {
    while (process.isAlive() && !ready.getAsBoolean()) {
      LockSupport.parkNanos(1_000_000);
    }
  }
}
