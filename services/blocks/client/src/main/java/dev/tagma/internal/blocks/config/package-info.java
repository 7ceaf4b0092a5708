/** The configuration files of a block store and of its clients. */
@NullMarked
package dev.tagma.internal.blocks.config;

import org.jspecify.annotations.NullMarked;
