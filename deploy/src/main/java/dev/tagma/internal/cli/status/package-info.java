/** The {@code status} command. */
@NullMarked
package dev.tagma.internal.cli.status;

import org.jspecify.annotations.NullMarked;
