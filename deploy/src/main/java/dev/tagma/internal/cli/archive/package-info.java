/** The {@code archive} commands. */
@NullMarked
package dev.tagma.internal.cli.archive;

import org.jspecify.annotations.NullMarked;
