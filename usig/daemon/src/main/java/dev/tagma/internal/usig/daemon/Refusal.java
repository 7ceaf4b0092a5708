package dev.tagma.internal.usig.daemon;

/** A failure that no retry mends. Its message says what happened, and what to do next. */
public final class Refusal extends IllegalStateException {
  public Refusal(String message) {
    super(message);
  }
}
