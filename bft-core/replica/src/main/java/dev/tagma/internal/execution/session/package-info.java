/** Clients' sessions in the replicated state, by which each operation runs once and in order. */
@NullMarked
package dev.tagma.internal.execution.session;

import org.jspecify.annotations.NullMarked;
