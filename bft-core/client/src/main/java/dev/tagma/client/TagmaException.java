package dev.tagma.client;

import java.util.List;

/** Why a call has no result. The subclass tells whether it took effect. */
public abstract sealed class TagmaException extends RuntimeException
    permits NotExecutedException, OutcomeUnknownException, ServiceException {
  private final List<Integer> silentReplicas;

  TagmaException(String message, List<Integer> silentReplicas) {
    super(message);
    this.silentReplicas = List.copyOf(silentReplicas);
  }

  /**
   * Returns the ids of the replicas that did not answer, if the call failed for want of answers.
   */
  public List<Integer> silentReplicas() {
    return silentReplicas;
  }
}
