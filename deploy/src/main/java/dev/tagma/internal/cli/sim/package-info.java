/** The {@code sim} command. */
@NullMarked
package dev.tagma.internal.cli.sim;

import org.jspecify.annotations.NullMarked;
