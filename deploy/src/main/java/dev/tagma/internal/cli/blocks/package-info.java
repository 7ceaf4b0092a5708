/** The {@code blocks} commands. */
@NullMarked
package dev.tagma.internal.cli.blocks;

import org.jspecify.annotations.NullMarked;
