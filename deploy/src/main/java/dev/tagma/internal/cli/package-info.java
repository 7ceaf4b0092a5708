/**
 * The {@code tagma} command line, built on picocli. Start with {@code Main}.
 *
 * <p>A class named {@code ...Command} implements a command, and one named {@code ...Commands} groups subcommands. Classes named {@code ...Option} or {@code ...Options} are mixins with options for commands to include. The {@code Local...} classes start and stop processes on this machine.
 */
@NullMarked
package dev.tagma.internal.cli;

import org.jspecify.annotations.NullMarked;
