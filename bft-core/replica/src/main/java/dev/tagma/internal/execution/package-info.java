/**
 * The deterministic execution of ordered batches, which runs each client operation on the service
 * exactly once. {@code StateMachine} is the entry point. The package also holds sessions, the
 * limits on a client's work, parallel execution, admin commands and the tally of renewal votes.
 */
@NullMarked
package dev.tagma.internal.execution;

import org.jspecify.annotations.NullMarked;
