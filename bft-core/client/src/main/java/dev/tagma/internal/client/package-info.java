/**
 * The implementation of a client. {@link dev.tagma.internal.client.ClientCore} holds its logic, as
 * a state machine without I/O. Other classes read the client's folder, and connect that state
 * machine to the network.
 */
@NullMarked
package dev.tagma.internal.client;

import org.jspecify.annotations.NullMarked;
