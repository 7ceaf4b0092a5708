/**
 * The messages between clients and replicas, and their parts: envelopes, operations, replies and
 * results.
 */
@NullMarked
package dev.tagma.internal.message;

import org.jspecify.annotations.NullMarked;
