/** Runs a replica on real threads, sockets and disks, and creates and reads the folders that it runs from. Start at {@code ReplicaServer}. */
@NullMarked
package dev.tagma.internal.server;

import org.jspecify.annotations.NullMarked;
