/**
 * The deterministic execution of ordered batches, in which each client operation takes effect only
 * once. {@code SlotExecutor} is the entry point. The subpackages hold the state machine, single
 * calls of the service, sessions, parallel execution, and the operations that end an epoch.
 */
@NullMarked
package dev.tagma.internal.execution;

import org.jspecify.annotations.NullMarked;
