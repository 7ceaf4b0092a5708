/** The replicated state machine, which executes slots and answers one-round reads. */
@NullMarked
package dev.tagma.internal.execution.machine;

import org.jspecify.annotations.NullMarked;
