/** The client that an application embeds. Start with {@link dev.tagma.client.TagmaClient}. */
@NullMarked
package dev.tagma.client;

import org.jspecify.annotations.NullMarked;
