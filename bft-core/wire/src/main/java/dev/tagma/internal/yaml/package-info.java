/** A strict reader of configuration files, whose errors say where and what to write. */
@NullMarked
package dev.tagma.internal.yaml;

import org.jspecify.annotations.NullMarked;
