/**
 * The boundary between a replication protocol and the replica that runs it. A protocol implements
 * {@code Protocol} to receive events, and acts through {@code Host}. The other classes are the
 * values and helpers that the protocols share, such as batches, history segments and checkpoint
 * certificates.
 */
@NullMarked
package dev.tagma.internal.protocol;

import org.jspecify.annotations.NullMarked;
