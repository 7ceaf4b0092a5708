/** The execution stage and the read stage, which send the replies to clients. */
@NullMarked
package dev.tagma.internal.replica.reply;

import org.jspecify.annotations.NullMarked;
