/** The command that compares Tagma with other systems, and how it measures each row. */
@NullMarked
package dev.tagma.internal.compare;

import org.jspecify.annotations.NullMarked;
