/**
 * A strict reader of YAML configuration files, whose errors give the file and line and say what to
 * write. It also has the helpers that parse typed names and sizes, and that create new folders.
 */
@NullMarked
package dev.tagma.internal.yaml;

import org.jspecify.annotations.NullMarked;
