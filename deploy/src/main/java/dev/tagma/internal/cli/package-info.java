/** The command line. */
@NullMarked
package dev.tagma.internal.cli;

import org.jspecify.annotations.NullMarked;
