/**
 * A cluster's configuration: its members, clients, protocol and limits, and the file
 * {@code cluster.yaml} that holds it.
 */
@NullMarked
package dev.tagma.internal.cluster;

import org.jspecify.annotations.NullMarked;
