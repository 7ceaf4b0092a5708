/** A replica's process, on real threads, sockets and disks. */
@NullMarked
package dev.tagma.internal.server;

import org.jspecify.annotations.NullMarked;
