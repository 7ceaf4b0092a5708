package dev.tagma.client;

import java.util.List;

/** Signals that a call had no effect and never will have, so it is safe to make the call again. */
public final class NotExecutedException extends TagmaException {
  private final boolean denied;

  NotExecutedException(String message, List<Integer> silentReplicas, boolean denied) {
    super(message, silentReplicas);
    this.denied = denied;
  }

  /** Returns whether the replicas refused the call because the client's role does not allow it. */
  public boolean isDenied() {
    return denied;
  }
}
