/** What a server process claims from its host: a data folder, ports and file descriptors. */
@NullMarked
package dev.tagma.internal.process;

import org.jspecify.annotations.NullMarked;
