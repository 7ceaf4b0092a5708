/**
 * The commands that an operator runs on a host of their own: they prepare it, join it to a cluster,
 * and stage a new counter or jar on it.
 *
 * <p>These commands may run as root, while an intruder with a replica's or a counter's user may
 * have put links into that user's folders. So root does no work there. It has that user do the
 * work, in a {@link dev.tagma.internal.cli.host.Step}.
 */
@NullMarked
package dev.tagma.internal.cli.host;

import org.jspecify.annotations.NullMarked;
