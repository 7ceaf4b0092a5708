/**
 * The interfaces through which replica and client code uses connections. Both the real transport
 * and the simulator implement them.
 */
@NullMarked
package dev.tagma.internal.link;

import org.jspecify.annotations.NullMarked;
