/** The options that several commands share. */
@NullMarked
package dev.tagma.internal.cli.option;

import org.jspecify.annotations.NullMarked;
