/** The threads of the pipeline, behind an interface that the simulator fills with events. */
@NullMarked
package dev.tagma.internal.stage;

import org.jspecify.annotations.NullMarked;
