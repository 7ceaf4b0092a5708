/** The dispatch of ordered slots to execution, and how far each slot is committed. */
@NullMarked
package dev.tagma.internal.replica.feed;

import org.jspecify.annotations.NullMarked;
