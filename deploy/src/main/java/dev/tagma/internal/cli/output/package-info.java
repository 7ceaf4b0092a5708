/** What commands print, and their exit statuses. */
@NullMarked
package dev.tagma.internal.cli.output;

import org.jspecify.annotations.NullMarked;
