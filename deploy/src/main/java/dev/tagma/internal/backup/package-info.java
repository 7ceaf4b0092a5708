/**
 * Makes backup files of a cluster's state, from a running cluster or from stopped replicas'
 * folders, and restores them into new clusters.
 */
@NullMarked
package dev.tagma.internal.backup;

import org.jspecify.annotations.NullMarked;
