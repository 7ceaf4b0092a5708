package dev.tagma.internal.builtin;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.internal.cluster.ExecutionRules;

/**
 * The state that a replica passes to a service. A built-in service must also work with any other
 * {@link State}, since a user's service may wrap it, and then follows execution version 1.
 */
public interface BuiltInState extends State {
  ExecutionRules rules();

  /** Returns whether a key has a value, without loading the value. It is not for version 1. */
  boolean contains(Bytes key);
}
