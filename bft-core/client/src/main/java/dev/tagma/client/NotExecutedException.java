package dev.tagma.client;

import java.util.List;

/** The call had no effect and never will have, so it is safe to make it again. */
public final class NotExecutedException extends TagmaException {
  NotExecutedException(String message, List<Integer> silentReplicas) {
    super(message, silentReplicas);
  }
}
