/** The files that describe a block store and its clients. */
@NullMarked
package dev.tagma.internal.blocks.config;

import org.jspecify.annotations.NullMarked;
