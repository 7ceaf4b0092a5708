/** The pipeline of stages that hosts a protocol: it verifies messages, orders and logs batches, executes them, and stores checkpoints. {@code Replica} connects the stages. A server and the simulator run the same code, each with its own {@code Environment}. */
@NullMarked
package dev.tagma.internal.replica;

import org.jspecify.annotations.NullMarked;
