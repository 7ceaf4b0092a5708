/**
 * A replica's stages, wired together. Each subpackage holds one subsystem. None of them has
 * threads, sockets, files or clocks of its own.
 */
@NullMarked
package dev.tagma.internal.replica;

import org.jspecify.annotations.NullMarked;
