/** What a replica gets from the process that runs it, and what it reports back. */
@NullMarked
package dev.tagma.internal.replica.env;

import org.jspecify.annotations.NullMarked;
