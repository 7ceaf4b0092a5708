/** The {@code bench} command. */
@NullMarked
package dev.tagma.internal.cli.bench;

import org.jspecify.annotations.NullMarked;
