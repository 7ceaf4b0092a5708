/** The {@code kv} commands. */
@NullMarked
package dev.tagma.internal.cli.kv;

import org.jspecify.annotations.NullMarked;
