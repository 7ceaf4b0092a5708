/**
 * Deciding what each Redis command needs from the cluster, and answering those that need nothing.
 */
@NullMarked
package dev.tagma.internal.redis.command;

import org.jspecify.annotations.NullMarked;
