package dev.tagma.internal.meter;

import java.io.IOError;
import java.util.Optional;

/** Recognizes the errors that may not happen alike on every replica. */
public final class JvmErrors {
  /** A chain of causes can be a cycle. */
  private static final int MAX_CAUSES = 16;

  private JvmErrors() {}

  /** Returns the first such error among a throwable and its causes. */
  public static Optional<Throwable> in(Throwable thrown) {
    Throwable cause = thrown;
    for (int i = 0; i < MAX_CAUSES && cause != null; i++) {
      if (cause instanceof VirtualMachineError
          || cause instanceof LinkageError
          || cause instanceof IOError) {
        return Optional.of(cause);
      }
      cause = cause.getCause();
    }
    return Optional.empty();
  }
}
