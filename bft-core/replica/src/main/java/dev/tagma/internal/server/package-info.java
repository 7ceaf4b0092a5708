/** A replica on real threads, sockets and disks, and the folders that it runs from. */
@NullMarked
package dev.tagma.internal.server;

import org.jspecify.annotations.NullMarked;
