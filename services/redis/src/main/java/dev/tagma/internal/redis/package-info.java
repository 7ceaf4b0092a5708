/**
 * The Redis gateway. One thread runs all of it, so nothing here is locked.
 *
 * <pre>{@code
 * socket -> Intake -> RedisDecoder -> Assembler -> Connection -> Dialogue, Store -> the cluster
 * socket <- Outbox <- RedisEncoder <- Resp <------ Connection
 * }</pre>
 *
 * <p>A client that is not admitted yet reaches only {@code Login}.
 */
@NullMarked
package dev.tagma.internal.redis;

import org.jspecify.annotations.NullMarked;
