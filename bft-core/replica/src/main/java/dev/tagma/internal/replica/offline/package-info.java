/** Rebuilding the state from the disks of stopped replicas, for an offline backup. */
@NullMarked
package dev.tagma.internal.replica.offline;

import org.jspecify.annotations.NullMarked;
