/** Starting and stopping Tagma's processes on this machine. */
@NullMarked
package dev.tagma.internal.cli.launcher;

import org.jspecify.annotations.NullMarked;
