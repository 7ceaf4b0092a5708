/** Making text safe to print, and limiting how often a warning is printed. */
@NullMarked
package dev.tagma.internal.text;

import org.jspecify.annotations.NullMarked;
