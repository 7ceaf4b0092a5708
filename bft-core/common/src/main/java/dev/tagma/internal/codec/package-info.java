/**
 * The binary encoding of everything that is sent or stored. Each type writes its own fields, each
 * value has exactly one encoding, and each length has a limit.
 */
@NullMarked
package dev.tagma.internal.codec;

import org.jspecify.annotations.NullMarked;
