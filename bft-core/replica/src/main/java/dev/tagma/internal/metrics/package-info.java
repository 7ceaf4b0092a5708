/** A replica's metrics and health checks, and the HTTP endpoint that serves them. */
@NullMarked
package dev.tagma.internal.metrics;

import org.jspecify.annotations.NullMarked;
