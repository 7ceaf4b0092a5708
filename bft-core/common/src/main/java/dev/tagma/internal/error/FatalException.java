package dev.tagma.internal.error;

/**
 * Thrown when a server cannot go on and must stop. The message says what happened, and what to do
 * next.
 */
public class FatalException extends IllegalStateException {
  public FatalException(String message) {
    super(message);
  }

  public FatalException(String message, Throwable cause) {
    super(message, cause);
  }
}
