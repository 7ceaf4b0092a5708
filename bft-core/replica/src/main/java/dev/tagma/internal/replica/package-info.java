/** The pipeline that hosts a protocol. It is the same in a server and in the simulator. */
@NullMarked
package dev.tagma.internal.replica;

import org.jspecify.annotations.NullMarked;
