/**
 * The files that a log or a block server writes, behind an interface that the simulator can
 * replace.
 */
@NullMarked
package dev.tagma.internal.disk;

import org.jspecify.annotations.NullMarked;
