/** The {@code admin} commands. */
@NullMarked
package dev.tagma.internal.cli.admin;

import org.jspecify.annotations.NullMarked;
