/** Running commands in parallel by their footprints. */
@NullMarked
package dev.tagma.internal.execution.parallel;

import org.jspecify.annotations.NullMarked;
