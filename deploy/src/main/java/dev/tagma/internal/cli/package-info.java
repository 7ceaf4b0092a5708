/**
 * The entry point of the {@code tagma} command. Each subpackage holds one group of its commands.
 */
@NullMarked
package dev.tagma.internal.cli;

import org.jspecify.annotations.NullMarked;
