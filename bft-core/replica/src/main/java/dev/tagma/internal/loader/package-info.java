/**
 * Loads a service apart from Tagma's own libraries, with metered code, so that the hash of its jar
 * pins what it does.
 */
@NullMarked
package dev.tagma.internal.loader;

import org.jspecify.annotations.NullMarked;
