/**
 * The messages that replicas exchange with each other and with admins outside any protocol, and the
 * connections to peers.
 */
@NullMarked
package dev.tagma.internal.replica.peer;

import org.jspecify.annotations.NullMarked;
