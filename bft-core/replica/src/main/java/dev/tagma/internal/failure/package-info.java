/** What each kind of exception means for a replica or a command. */
@NullMarked
package dev.tagma.internal.failure;

import org.jspecify.annotations.NullMarked;
