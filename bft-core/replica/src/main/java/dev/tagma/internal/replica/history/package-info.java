/**
 * The history of batches and its records in the log, with the rule that nothing is sent before it
 * is durable.
 */
@NullMarked
package dev.tagma.internal.replica.history;

import org.jspecify.annotations.NullMarked;
