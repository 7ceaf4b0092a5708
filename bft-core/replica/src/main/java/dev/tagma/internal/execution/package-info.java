/** Runs committed batches on the service, each client operation once. */
@NullMarked
package dev.tagma.internal.execution;

import org.jspecify.annotations.NullMarked;
