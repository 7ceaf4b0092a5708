package dev.tagma.client;

import java.util.List;

/**
 * The reason why a call has no result. The subclass tells whether the call may have taken effect.
 */
public abstract sealed class TagmaException extends RuntimeException
    permits NotExecutedException, OutcomeUnknownException, ServiceException {
  private final List<Integer> silentReplicas;

  TagmaException(String message, List<Integer> silentReplicas) {
    super(message);
    this.silentReplicas = List.copyOf(silentReplicas);
  }

  /**
   * Returns the ids of the replicas that did not answer, if the call failed because too few
   * replicas answered. Otherwise the list is empty.
   */
  public List<Integer> silentReplicas() {
    return silentReplicas;
  }
}
