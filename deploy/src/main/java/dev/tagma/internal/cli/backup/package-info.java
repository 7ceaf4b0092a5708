/** The {@code backup} and {@code restore} commands. */
@NullMarked
package dev.tagma.internal.cli.backup;

import org.jspecify.annotations.NullMarked;
