package dev.tagma.internal.meter;

import java.io.IOError;
import java.util.Optional;

/**
 * The test for <i>errors of the JVM</i>, which may strike one replica and not another, and so must
 * never become a call's result. They are {@link VirtualMachineError}, {@link LinkageError} and
 * {@link IOError}.
 */
public final class JvmErrors {
  /**
   * How many throwables of a chain of causes are examined. There is a limit because the chain can
   * be a cycle.
   */
  private static final int MAX_CAUSES = 16;

  private JvmErrors() {}

  /** Returns whether a throwable is itself an error of the JVM. This calls none of its methods. */
  public static boolean isOne(Throwable thrown) {
    return thrown instanceof VirtualMachineError
        || thrown instanceof LinkageError
        || thrown instanceof IOError;
  }

  /** Returns the first error of the JVM among a throwable and its causes. */
  public static Optional<Throwable> findIn(Throwable thrown) {
    Throwable cause = thrown;
    for (int i = 0; i < MAX_CAUSES && cause != null; i++) {
      if (isOne(cause)) {
        return Optional.of(cause);
      }
      cause = cause.getCause();
    }
    return Optional.empty();
  }
}
