package dev.tagma.client;

import java.util.List;

/**
 * The command was sent, but its result did not come. It may have run, or may yet run, once. If it
 * does, that is before any later call of the same client.
 */
public final class OutcomeUnknownException extends TagmaException {
  OutcomeUnknownException(String message, List<Integer> silentReplicas) {
    super(message, silentReplicas);
  }
}
