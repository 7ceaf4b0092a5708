/** The files in a replica's folder. */
@NullMarked
package dev.tagma.internal.server.folder;

import org.jspecify.annotations.NullMarked;
