/**
 * A strict reader of YAML configuration files, whose errors give the file and line and say what to
 * write. It also has the helpers that read small text files, and that parse the names and sizes
 * that users type.
 */
@NullMarked
package dev.tagma.internal.yaml;

import org.jspecify.annotations.NullMarked;
