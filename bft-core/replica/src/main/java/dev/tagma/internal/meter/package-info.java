/**
 * Metering: it counts what a call of the service uses, and stops the call when it has used up its
 * budget. The service's classes are rewritten, as they are loaded, to report to the
 * {@link dev.tagma.internal.meter.Meter} of their thread.
 */
@NullMarked
package dev.tagma.internal.meter;

import org.jspecify.annotations.NullMarked;
