/**
 * The {@code gateway} commands, and the options of every command that listens for stock clients.
 */
@NullMarked
package dev.tagma.internal.cli.gateway;

import org.jspecify.annotations.NullMarked;
