/** The client's logic, as a state machine without I/O, and its folder. */
@NullMarked
package dev.tagma.internal.client;

import org.jspecify.annotations.NullMarked;
