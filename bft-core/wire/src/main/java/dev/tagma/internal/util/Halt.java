package dev.tagma.internal.util;

/** A reason why a server must stop. The message says what happened, and what to do next. */
public class Halt extends IllegalStateException {
  public Halt(String message) {
    super(message);
  }

  public Halt(String message, Throwable cause) {
    super(message, cause);
  }
}
